global @g
global @h
global @fixed constant
global @forever inert

; These may do anything, such as free any object.
declare @anything()
declare @more() -> i1
declare @get() -> ptr
declare @child(ptr) -> ptr
declare @pass(ptr)
declare @lend(borrowed ptr)
declare @take(owned ptr)

; These free nothing.
declare @new() -> owned ptr effects()
declare @look(ptr) effects(reads)
declare @print() effects(writes, traps)
declare @fail() effects(unwinds)
