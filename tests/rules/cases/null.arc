; The rules of null.rules.

; call.null: counting null or an undefined value does nothing.
function @f() {
    retain null
    release null
    autorelease null
    autorelease_rv null
    retain_rv null
    claim_rv null
    retain_autorelease null
    retain_autorelease_rv null
    release undef
    return
}

; call.inert: nor does counting an immortal object.
function @f() {
    retain @forever
    call @anything()
    %b = retain_block @forever
    call @lend(%b)
    release precise %b
    return
}

; call.inert: a phi of null and an immortal object.
function @f(%c: i1) {
    branch %c, done(null), other
other:
    jump done(@forever)
done(%x):
    retain %x
    call @take(%x)
    return
}

; A value is null on the edge where it was tested to be.
function @f(%x: owned ptr) {
    %none = eq %x, null
    branch %none, absent, present
absent:
    call @anything()
    release precise %x
    return
present:
    call @take(%x)
    return
}

; inert-retain/inert: any other object is counted.
function @f(%x) {
    retain %x
    call @take(%x)
    return
}

; inert-release/inert: likewise.
function @f(%x: owned ptr) {
    release precise %x
    return
}

; inert-autorelease/inert: likewise.
function @f(%x: owned ptr) {
    autorelease %x
    call @lend(%x)
    return
}

; inert-autorelease-rv/inert: likewise.
function @f(%x: owned ptr) -> ptr {
    autorelease_rv %x
    return %x
}

; inert-retain-rv/inert: likewise.
function @f() {
    %x = call @get()
    retain_rv %x
    call @take(%x)
    return
}

; inert-claim-rv/inert: without the claim, the result would stay in the pool.
function @f() {
    %x = call @get()
    claim_rv %x
    call @print()
    return
}

; inert-retain-autorelease/inert: the pool keeps the object through the call.
function @f(%p) {
    %x = load %p
    retain_autorelease %x
    call @lend(%x)
    return
}

; inert-retain-autorelease-rv/inert: the caller gets a reference that outlasts the parent.
function @f(%p: owned ptr) -> ptr {
    %x = load %p
    retain_autorelease_rv %x
    release precise %p
    return %x
}

; inert-retain-block/inert: a copy of a closure is another pointer, and the call and the release both get it.
function @f(%closure) {
    %copy = retain_block %closure
    call @lend(%copy)
    release %copy
    return
}

; phi.null-split: a release after a phi goes to the input that is not null.
function @f(%c: i1) {
    branch %c, make, done(null)
make:
    %y = call @new()
    call @lend(%y)
    jump done(%y)
done(%x):
    release %x
    return
}

; The same past unrelated code.
function @f(%c: i1) {
    branch %c, make, done(null)
make:
    %y = call @new()
    call @lend(%y)
    jump done(%y)
done(%x):
    call @print()
    release %x
    return
}

; The same for an autorelease.
function @f(%c: i1) {
    branch %c, make, done(null)
make:
    %y = call @new()
    jump done(%y)
done(%x):
    autorelease %x
    call @lend(%x)
    return
}

; The same for a retain.
function @f(%c: i1, %p) {
    branch %c, read, done(null)
read:
    %y = load %p
    jump done(%y)
done(%x):
    retain %x
    call @take(%x)
    return
}

; An input that was just retained then needs neither operation.
function @f(%c: i1) {
    branch %c, make, read
make:
    %y = call @new()
    jump done(%y)
read:
    %z = load @g
    retain %z
    jump done(%z)
done(%x):
    release %x
    return
}

; split-release/partly-free, split-late-release/partly-free: every input needs its release.
function @f(%c: i1) {
    branch %c, left, right
left:
    %y = call @new()
    jump done(%y)
right:
    %z = call @new()
    jump done(%z)
done(%x):
    release %x
    return
}

; split-release/partly-free: the site before the release is a call, and no phi.
function @f() {
    %x = call @get()
    release %x
    return
}

; split-autorelease/partly-free: the code before the autorelease is no phi.
function @f(%x) {
    retain %x
    call @anything()
    autorelease %x
    call @lend(%x)
    return
}

; split-retain/partly-free: the code before the second retain is no phi.
function @f(%x) {
    retain %x
    call @anything()
    retain %x
    call @take(%x)
    call @take(%x)
    return
}

; split-release/may-land: the release would come before `%other` is passed on, and may free it.
function @f(%c: i1) {
    branch %c, make, done(null, null)
make:
    %y = call @new()
    %w = load @g
    jump done(%y, %w)
done(%x, %other):
    release %x
    call @look(%other)
    return
}

; split-late-release/may-land: `%other` has no reference until after the phi.
function @f(%c: i1) {
    %other = load @g
    branch %c, make, done(null)
make:
    %y = call @new()
    jump done(%y)
done(%x):
    call @look(%other)
    release %x
    return
}

; split-late-release/unrelated: the object is used after the phi.
function @f(%c: i1) {
    branch %c, make, done(null)
make:
    %y = call @new()
    jump done(%y)
done(%x):
    call @lend(%x)
    release %x
    return
}

; split-late-release/unrelated: the release is precise.
function @f(%c: i1) {
    branch %c, make, done(null)
make:
    %y = call @new()
    jump done(%y)
done(%x):
    call @print()
    release precise %x
    return
}

; risk.null-phi: a child is used after the phi, and would die with its parent.
function @f(%c: i1) {
    branch %c, make, done(null, null)
make:
    %y = call @get()
    retain_rv %y
    %w = load %y
    jump done(%y, %w)
done(%x, %child):
    call @look(%child)
    release %x
    return
}

; A phi of null and a parameter, around a call that is given another pointer: the reference stays.
function @f(%c: i1, %y) {
    branch %c, done(null), hold
hold:
    retain %y
    %other = load @g
    call @pass(%other)
    jump done(%y)
done(%x):
    release precise %x
    return
}

; A precise release stays behind its phi when another follows, which may lean on it.
function @f(%c: i1) {
    %q = call @new()
    branch %c, make, done(null)
make:
    %y = call @new()
    jump done(%y)
done(%x):
    release precise %x
    release precise %q
    return
}
