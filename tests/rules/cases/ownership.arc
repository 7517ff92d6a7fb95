; Ownership through phis, stores and calls of visible functions.
; passes: place

; A walk over a list with nothing that may free does no counting.
function @f(%head) -> i64 {
    retain %head
    jump loop(%head, 0)
loop(%node, %n: i64):
    %end = eq %node, null
    branch %end, done, step
step:
    %next = load %node
    retain %next
    release %node
    %m = add %n, 1
    jump loop(%next, %m)
done:
    release %node
    return %n
}

; With a call that may free, each node needs its reference.
function @f(%head) {
    retain %head
    jump loop(%head)
loop(%node):
    %end = eq %node, null
    branch %end, done, step
step:
    call @anything()
    %next = load %node
    retain %next
    release %node
    jump loop(%next)
done:
    release %node
    return
}

; A reference that passes through a phi.
function @f(%c: i1, %a, %b) {
    branch %c, left, right
left:
    retain %a
    jump done(%a)
right:
    retain %b
    jump done(%b)
done(%x):
    call @look(%x)
    release precise %x
    return
}

; A select of two borrowed parameters is anchored.
function @f(%c: i1, %a: borrowed ptr, %b: borrowed ptr) {
    %x = select %c, %a, %b
    retain %x
    call @lend(%x)
    release precise %x
    return
}

; A retain for a store and the release of the local are a move.
function @f(%p) {
    %x = call @new()
    retain %x
    store %p, %x
    release %x
    return
}

; The same into a call that consumes.
function @f() {
    %x = call @new()
    retain %x
    call @take(%x)
    release %x
    return
}

; It is no move if the local is used after the slot may be cleared.
function @f(%p) {
    %x = call @new()
    retain %x
    store %p, %x
    call @anything()
    call @look(%x)
    release %x
    return
}

; A move into the result.
function @f() -> owned ptr {
    %x = call @new()
    retain %x
    call @lend(%x)
    release %x
    return %x
}

; A variable in a stack slot.
function @f(%x: borrowed ptr) {
    %slot = alloca
    retain %x
    store %slot, %x
    call @anything()
    %y = load %slot
    call @lend(%y)
    release %y
    return
}

; A borrowed parameter needs no reference.
function @f(%x: borrowed ptr) {
    retain %x
    call @anything()
    call @lend(%x)
    release precise %x
    return
}

; Nor does an immutable field of one.
function @f(%x: borrowed ptr) {
    %v = load immutable %x
    retain %v
    call @lend(%v)
    release %v
    return
}

; A field that may change does.
function @f(%x: borrowed ptr) {
    %v = load %x
    retain %v
    call @lend(%v)
    release %v
    return
}

; An immutable field of an object that is held.
function @f(%x: owned ptr) {
    %v = load immutable %x
    retain %v
    call @lend(%v)
    release %v
    release %x
    return
}

; The field outlives its owner, so it keeps its reference.
function @f(%x: owned ptr) {
    %v = load immutable %x
    retain %v
    release precise %x
    call @lend(%v)
    release %v
    return
}

; A visible callee that frees nothing is no barrier.
function @reader(%x) {
    retain %x
    call @look(%x)
    release precise %x
    return
}
function @f(%x) {
    retain %x
    call @reader(%x)
    call @look(%x)
    release precise %x
    return
}

; The same for a recursive family.
function @size(%tree) -> i64 {
    retain %tree
    %leaf = eq %tree, null
    branch %leaf, done(0), inner
inner:
    %left = load %tree
    retain %left
    %n = call @size(%left)
    release %left
    %m = add %n, 1
    jump done(%m)
done(%r: i64):
    release %tree
    return %r
}
function @f(%x) {
    retain %x
    %n = call @size(%x)
    call @look(%x)
    release %x
    return
}

; A body that the linker may replace is not trusted.
function @reader(%x) replaceable {
    call @look(%x)
    return
}
function @f(%x) {
    retain %x
    call @reader(%x)
    call @look(%x)
    release precise %x
    return
}

; A visible callee that does not protect its argument needs the caller's reference.
function @careless(%x) {
    call @anything()
    call @look(%x)
    return
}
function @f(%x) {
    retain %x
    call @careless(%x)
    release %x
    return
}

; One that does protect it needs none.
function @careful(%x) {
    retain %x
    call @anything()
    call @look(%x)
    release %x
    return
}
function @f(%x) {
    retain %x
    call @careful(%x)
    release %x
    return
}

; A callee that only loads through a slot leaves it as it was, so `%y` is `%x`.
function @peek(%p) -> i64 {
    %v = load %p
    %n: i64 = load %v
    return %n
}
function @f() {
    %slot = alloca
    %x = call @new()
    store %slot, %x
    retain %x
    %n: i64 = call @peek(%slot)
    %y = load %slot
    release %y
    call @look(%x)
    release %x
    return
}

; A store to another field leaves this one as it was, so `%y` is `%x`.
function @f(%p, %q) {
    %x = load %p
    retain %x
    %other = offset %p, 8
    store %other, null
    %y = load %p
    release %y
    return
}
