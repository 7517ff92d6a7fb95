global @seen

declare @work()
declare @use(ptr)
declare @make() -> owned ptr

function @precise(%x) {
    retain %x
    call @precise(%x)
    release precise %x
    return
}

function @kept(%x) {
    call @kept(%x)
    keep %x
    return
}

; The buffer is no object, and dies with its owner.
function @buffer(%bytes) {
    %byte: i8 = load %bytes
    %owner = call @make()
    %inner = load %owner
    call @buffer(%inner)
    release %owner
    return
}

; After its own release, the function relies on its caller's reference.
function @relies(%list, %stop: i1) {
    retain %list
    branch %stop, exit, more
exit:
    release %list
    call @work()
    call @use(%list)
    return
more:
    %next = load %list
    call @relies(%next, -1)
    release %list
    return
}

function @published(%n: i64) {
    %x = call @make()
    store @seen, %x
    call @published(%n)
    release %x
    return
}

; The destructor of %x may clear the global before the callee has retained its value.
function @fetched(%y, %stop: i1) {
    branch %stop, exit, more
exit:
    retain %y
    call @work()
    release %y
    return
more:
    %x = call @make()
    %z = load @seen
    call @fetched(%z, -1)
    release %x
    return
}

function @pooled(%x) {
    %pool = pool_push
    call @pooled(%x)
    pool_pop %pool
    return
}

function @returns_other(%x) -> ptr {
    retain %x
    %ignored = call @returns_other(%x)
    claim_rv %ignored
    autorelease_rv %x
    return %x
}
