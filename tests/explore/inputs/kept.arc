; One function for each kind of reason to keep an operation.

global @shared

declare @unknown()
declare @read(borrowed ptr) effects(reads)
declare @lend(borrowed ptr)
declare @make() -> ptr

function @used_after_call(%x) {
    retain %x
    call @unknown()
    call @read(%x)
    release %x
    return
}

function @lent(%x) {
    retain %x
    retain %x
    call @lend(%x)
    release %x
    release %x
    return
}

function @precise(%x) {
    retain %x
    call @unknown()
    release precise %x
    return
}

function @child(%x) {
    retain %x
    %child = load %x
    call @unknown()
    call @read(%child)
    release %x
    return
}

function @stored(%x) {
    retain %x
    store @shared, %x
    return
}

function @result() {
    %x = call @make()
    retain_rv %x
    call @unknown()
    call @read(%x)
    release %x
    return
}

function @pool(%x) {
    %pool = pool_push
    call @unknown()
    pool_pop %pool
    return
}

function @weak(%slot) -> owned ptr {
    %x = load_weak_retained %slot
    return %x
}

function @unreached(%x) {
    return
dead:
    retain %x
    release %x
    return
}
