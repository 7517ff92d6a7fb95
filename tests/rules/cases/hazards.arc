; Inputs on which a plausible optimizer frees a live object. Each must keep a reference where its comment says.

; risk.back-edge: the second trip uses the object after the first trip's call.
function @f(%x) {
    retain %x
    jump loop
loop:
    call @pass(%x)
    %c: i1 = load @h
    branch %c, loop, done
done:
    release %x
    return
}

; risk.precise-nested: the pair that is left inherits the precision, and lasts past the last call.
function @f(%x) {
    retain %x
    retain %x
    call @anything()
    call @look(%x)
    call @print()
    release precise %x
    release %x
    return
}

; A precise release stays below a call that does not use the object.
function @f(%x) {
    retain %x
    call @anything()
    call @look(%x)
    call @print()
    release precise %x
    return
}

; risk.derived: the parent lives until its field has a reference of its own.
function @f(%x) {
    retain %x
    call @anything()
    %v = load %x
    retain %v
    release %x
    call @take(%v)
    return
}

; risk.derived: the field is loaded before the call and used after it.
function @f(%x) {
    retain %x
    %v = load %x
    call @anything()
    call @look(%v)
    release %x
    return
}

; risk.derived: the same for the result of a call on the parent.
function @f(%x) {
    retain %x
    %v = call @child(%x)
    call @anything()
    call @look(%v)
    release %x
    return
}

; The same for an address inside the object.
function @f(%x) -> i64 {
    retain %x
    %p = offset %x, 8
    call @anything()
    %n: i64 = load %p
    release %x
    return %n
}

; A field depends on its parent again once its own reference is gone.
function @f(%x) {
    retain %x
    %v = load %x
    retain %v
    call @lend(%v)
    release precise %v
    call @anything()
    retain %v
    release %x
    call @take(%v)
    return
}

; risk.via-memory: the callee reads the object from a local that is passed by address.
function @f(%x) {
    %slot = alloca
    retain %x
    store %slot, %x
    call @anything()
    call @pass(%slot)
    release %x
    return
}

; risk.unbalanced: each trip of the inner loop takes a reference, and each trip of the outer one drops one.
function @f(%x) {
    jump outer
outer:
    jump inner
inner:
    retain %x
    %c: i1 = load @h
    branch %c, inner, after
after:
    release %x
    %d = call @more()
    branch %d, outer, done
done:
    return
}

; conv.balanced-loop is not taken: the release may run more than once.
function @f(%x) {
    retain %x
    jump loop
loop:
    release %x
    %c: i1 = load @h
    branch %c, loop, done
done:
    return
}

; risk.lost-owner: the first reference now belongs to the global, which the call may clear.
function @f(%x) {
    retain %x
    store @g, %x
    retain %x
    call @anything()
    call @look(%x)
    release %x
    retain %x
    call @take(%x)
    return
}

; risk.threads: the atomic store gives the object to another thread, so the retain stays above it.
function @f(%x: owned ptr) {
    retain %x
    store atomic @g, %x
    call @look(%x)
    release %x
    return
}

; risk.threads: after an atomic load, another thread may have freed the object.
function @f(%x) {
    retain %x
    %flag: i64 = load atomic @h
    call @look(%x)
    release %x
    return
}

; A borrowed parameter is one reference, and the global must get its own before the call may clear it.
function @f(%c: i1, %x: borrowed ptr) {
    retain %x
    store @g, %x
    call @anything()
    branch %c, undo, done
undo:
    store @g, null
    release %x
    jump done
done:
    return
}

; A release does not rise to where a loaded pointer has no reference yet.
function @f(%c: i1, %x) {
    retain %x
    branch %c, slow, fast
slow:
    call @anything()
    %y = load @g
    call @look(%x)
    jump done(%y)
fast:
    %w = load @h
    jump done(%w)
done(%z):
    retain %z
    release %x
    call @take(%z)
    return
}

; A precise release of a phi keeps its input alive.
function @f(%c: i1) {
    branch %c, make, done(null)
make:
    %y = call @new()
    %x = load %y
    retain %x
    release %y
    jump done(%x)
done(%p):
    release precise %p
    return
}

; The release of a retain_rv may be the last, and free another object.
function @f() {
    %x = call @get()
    retain_rv %x
    %y = load @g
    retain %y
    call @look(%x)
    release precise %x
    call @look(%y)
    release %y
    return
}

; One object is passed both borrowed and owned.
function @both(%a: borrowed ptr, %b: owned ptr) {
    release %b
    call @look(%a)
    return
}
function @f() {
    %x = call @new()
    retain %x
    call @both(%x, %x)
    release %x
    return
}

; A retain that follows a store pays for that store, and protects nothing.
function @f(%x) {
    %old = load @g
    store @g, %x
    retain %x
    release %old
    retain %x
    call @anything()
    call @look(%x)
    release %x
    return
}

; The same after a release and a retain that cancel.
function @f(%x) {
    retain %x
    %old = load @g
    store @g, %x
    release %x
    retain %x
    release %old
    retain %x
    call @anything()
    call @look(%x)
    release %x
    return
}

; One reference leaves through a select, and the later call may give one.
declare @give(ptr)
function @f(%c: i1) {
    %x = load @g
    retain %x
    retain %x
    %a = call @new()
    %p = select %c, %x, %a
    %q = select %c, %a, %x
    release %p
    release %q
    call @anything()
    call @look(%x)
    call @give(%x)
    release %x
    release %x
    return
}

; A callee loses its reference through a select, and then relies on its caller's.
function @callee(%c: i1, %x) {
    retain %x
    %a = call @new()
    %p = select %c, %x, %a
    %q = select %c, %a, %x
    release %p
    release %q
    call @anything()
    call @look(%x)
    return
}
function @f(%c: i1) {
    %x = load @g
    retain %x
    call @callee(%c, %x)
    release %x
    return
}

; The same through a stack slot.
function @callee(%x) {
    %s = alloca
    retain %x
    store %s, %x
    call @pass(%s)
    %y = load %s
    release %y
    call @anything()
    call @look(%x)
    return
}
function @f() {
    %x = load @g
    retain %x
    call @callee(%x)
    release %x
    return
}

; The select's first reference goes under its input's name, so the inner pair is all that holds it at the call.
function @f(%x, %y, %c: i1) {
    %s = select %c, %x, %y
    retain %s
    retain %s
    branch %c, left, right
left:
    release %x
    jump join
right:
    release %y
    jump join
join:
    call @anything()
    %v = load %s
    release %s
    return
}

; A release that rises to a test for null must not pass a use through a select, though a retain follows that use.
function @f(%x: owned ptr, %y, %c: i1) {
    %null = eq %x, null
    branch %null, join, some
some:
    jump join
join:
    %either = select %c, %x, %y
    %v: i64 = load %either
    retain %x
    release %x
    release %x
    return
}

; The phi's reference is still the slot's until the store, so its release must not rise above the call.
function @f(%c: i1) {
    branch %c, some, join(null)
some:
    %old = load @g
    jump join(%old)
join(%p):
    call @anything()
    store @g, null
    release %p
    return
}

; A result that has given its reference back leans on the object that it came from again.
declare @field(ptr) -> ptr effects(reads)
function @f(%x: owned ptr) {
    %null = eq %x, null
    branch %null, join(null), some
some:
    %y = call @field(%x)
    retain_rv %y
    release %y
    jump join(%y)
join(%p):
    call @look(%p)
    release %x
    return
}

; A function that does not count its parameter cannot rely on a callee to protect it, so its caller must.
function @forwards(%x) internal {
    call @pass(%x)
    return
}
function @f() {
    %x = load @g
    retain %x
    call @forwards(%x)
    release %x
    return
}
