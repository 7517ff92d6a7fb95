global @g
global @"a \22b\5c\01é" constant inert

declare @f(borrowed ptr, i32) -> owned ptr effects(reads)
declare @printf(ptr, ...) -> i32 replaceable never(unwinds)
declare @any(...) effects() never(frame)
declare @copies(by_value ptr, data(1), mixed(2)) -> data(1)

function @counts(%x: owned ptr, %p) internal fixed no_tail_calls {
    %token = pool_push
    %y = retain %x
    autorelease %y
    store_strong %p, null
    %w = load_weak_retained %p
    keep %x, %w
    release precise %x
    release @g
    pool_pop %token
    return
}

function @skeleton(%x, %n: i32) -> i32 copy_of(@counts) {
start:
    %slot = alloca
    %field = offset %x, -8
    %element = offset %x, %n
    %odd = offset %x, 8:i64
    %deep = offset %x, 0, 1:i32 bytes(16)
    %a = load immutable %field
    %b: i32 = load atomic %element
    store atomic %slot, 1:i8
    store %slot, @"a \22b\5c\01é"
    %c = copy %a
    %less = lt %b, 3
    %d = select %less, %c, undef
    %e: i32 = add %b, identity(add)
    %"odd name" = mul 2, 3
    %f: data(1) = opaque constant(7):data(1) effects(traps)
    nop %late
    %g = call tail @f(uncaptured %x, 1) with(%f) never(unwinds)
    call fixed sret @f(by_value %x) effects(returns_twice)
    call notail indirect @f(%x)
    %h: i8 = call %g(%x) to next(%h, 0), unwind "unwind"
next(%byte: i8, %i: i32):
    %late = load %slot
    branch %less, next(%h, %e) weight(9), "9" weight(1)
"9":
    switch %i, fixed done, next(1, 2), stop
"unwind":
    %dispatch: data(0) = pad to fixed handler
handler:
    %exception = pad %dispatch
    throw %exception
stop:
    opaque effects() to done, never_reached
never_reached:
    unreachable
done:
    return -1
}
