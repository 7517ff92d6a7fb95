; The rules of fuse.rules. A label `rule/guard` marks a case that only this guard keeps from the rule.

; A retain and an autorelease are one call.
function @f(%x) {
    retain %x
    autorelease %x
    call @lend(%x)
    return
}

; The same for a result.
function @f(%p) -> ptr {
    %x = load %p
    retain %x
    autorelease_rv %x
    return %x
}

; The retain waits for its autorelease while nothing can die.
function @f(%p) -> ptr {
    %x = load %p
    retain %x
    call @print()
    autorelease_rv %x
    return %x
}

; sink-retain/frees-nothing: the object could die before a later retain.
function @f(%p) -> ptr {
    %x = load %p
    retain %x
    call @anything() never(unwinds)
    autorelease_rv %x
    return %x
}

; sink-retain/never-unwinds: an exception would leave with another count.
function @f(%p) -> ptr {
    %x = load %p
    retain %x
    call @fail()
    autorelease_rv %x
    return %x
}

; The two are in different blocks that always run together.
function @f(%x, %c: i1) {
    retain %x
    branch %c, side, done
side:
    call @print()
    jump done
done:
    autorelease %x
    call @lend(%x)
    return
}

; An autorelease in a loop does not fuse with a retain outside it.
function @f(%x) {
    retain %x
    jump loop
loop:
    autorelease %x
    %c: i1 = load @g
    branch %c, loop, done
done:
    call @lend(%x)
    return
}

; A pool starts between the two, so the fused call must come after it.
function @f(%x) {
    retain %x
    %t = pool_push
    autorelease %x
    call @lend(%x)
    pool_pop %t
    return
}

; An assignment is one call.
function @f(%p, %x) {
    retain %x
    %old = load %p
    store %p, %x
    release precise %old
    return
}

; The release comes before the store.
function @f(%p, %x) {
    retain %x
    %old = load %p
    release precise %old
    store %p, %x
    return
}

; The retain comes after the store.
function @f(%p, %x) {
    %old = load %p
    store %p, %x
    retain %x
    release precise %old
    return
}

; The retain comes between the release and the store.
function @f(%p, %x: borrowed ptr) {
    %old = load %p
    release precise %old
    retain %x
    store %p, %x
    return
}

; Storing null needs no retain.
function @f(%p) {
    %old = load %p
    store %p, null
    release precise %old
    return
}

; The same with the release first.
function @f(%p) {
    %old = load %p
    release precise %old
    store %p, null
    return
}

; store-strong-inert/inert: the reference moves into the slot, so a retain would leak.
function @f(%p, %x: owned ptr) {
    %old = load %p
    store %p, %x
    release precise %old
    return
}

; store-strong-inert-release-first/inert: the same with the release first.
function @f(%p, %x: owned ptr) {
    %old = load %p
    release precise %old
    store %p, %x
    return
}

; store-strong/replaces, store-strong-inert/replaces: the old value comes from another slot.
function @f(%p, %q, %x) {
    retain %x
    %old = load %q
    store %p, %x
    release precise %old
    %older = load %q
    store %p, null
    release precise %older
    return
}

; store-strong-release-first/replaces, store-strong-retain-late/replaces,
; store-strong-retain-between/replaces, store-strong-inert-release-first/replaces: the same in the other
; orders.
function @f(%p, %q, %x: borrowed ptr) {
    retain %x
    %a = load %q
    release precise %a
    store %p, %x
    %b = load %q
    store %p, %x
    retain %x
    release precise %b
    %c = load %q
    release precise %c
    retain %x
    store %p, %x
    %d = load %q
    release precise %d
    store %p, null
    return
}

; The slot may be written between the load and the store.
function @f(%p, %q, %x) {
    retain %x
    %old = load %p
    store %q, null
    store %p, %x
    release precise %old
    return
}

; The release waits for the store while nothing can tell.
function @f(%p, %x: borrowed ptr, %y: borrowed ptr) -> i1 {
    %old = load %p
    release precise %old
    %same = eq %x, %y
    store %p, null
    return %same
}

; sink-release/does-nothing: the load would no longer see what the destructor writes.
function @f(%p, %x) -> i64 {
    retain %x
    %old = load %p
    release precise %old
    %n: i64 = load @h
    store %p, %x
    return %n
}

; An assignment over several blocks.
function @f(%p, %x, %c: i1) -> i64 {
    retain %x
    branch %c, side, done(1)
side:
    jump done(2)
done(%n: i64):
    %old = load %p
    store %p, %x
    release precise %old
    return %n
}

; risk.store-strong: a precise release does not move above a call.
function @f(%p, %x) {
    retain %x
    %old = load %p
    store %p, %x
    call @anything()
    release precise %old
    return
}

; risk.store-strong: nor above a `keep`.
function @f(%p, %x) {
    retain %x
    %old = load %p
    store %p, %x
    keep %old
    release precise %old
    return
}

; risk.store-strong: nor above a use of a pointer into the old value.
function @f(%p, %x) -> i64 {
    retain %x
    %old = load %p
    %inner = offset %old, 8
    store %p, %x
    %n: i64 = load %inner
    release precise %old
    return %n
}

; An atomic store stays what it is.
function @f(%p, %x) {
    retain %x
    %old = load %p
    store atomic %p, %x
    release precise %old
    return
}
