; The passes that work without rules.

declare @visit(borrowed ptr)
declare @new() -> owned ptr

function @walk(%node) {
    retain %node
    %end = eq %node, null
    branch %end, done, more
more:
    call @visit(%node)
    %next = load %node
    call @walk(%next)
    jump done
done:
    release %node
    return
}

function @stuck(%node) {
    retain %node
    call @visit(%node)
    %next = load %node
    call @stuck(%next)
    release precise %node
    return
}

function @show(%x) {
    retain %x
    call @visit(%x)
    release %x
    return
}

function @caller(%x: borrowed ptr, %again: i1) {
    jump loop
loop:
    call @show(%x)
    branch %again, loop, done
done:
    return
}

function @maker() -> ptr internal {
    %x = call @new()
    autorelease_rv %x
    return %x
}

function @taker() {
    %x = call @maker()
    retain_rv %x
    call @visit(%x)
    release %x
    return
}
