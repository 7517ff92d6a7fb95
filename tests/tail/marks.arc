global @address

declare @f(...)
declare @frame() -> ptr

function @slots(%copy: by_value, %early: i1) {
    %slot = alloca
    %field = offset %slot, 8
    call @f()
    call @f(uncaptured %field)
    call @f(by_value %slot)
    call @f(uncaptured %copy)
    branch %early, escape, other
escape:
    call @f()
    store @address, %field
    call @f()
    jump join
other:
    call @f()
    jump join
join:
    call @f()
    call @f() effects(traps)
    return
}

function @escapes_in_loop(%again: i1) {
    %slot = alloca
    call @f()
    jump loop
loop:
    call @f()
    call @f(%slot)
    branch %again, loop, done
done:
    return
}

function @frame_address() {
    %base = call @frame() effects(reads, frame)
    call @f(%base)
    return
}

function @returns_twice() {
    call @f()
    call @f() effects(returns_twice)
    return
}

function @others() {
    call notail @f()
    call fixed @f()
    call @f() to done, unwind handler
done:
    return
handler:
    %funclet = pad
    call @f() with(%funclet)
    throw
}
