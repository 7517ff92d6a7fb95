; Right shifts add up, also past the width, and mix with masks.
function @signed(%n: i64, %seed: i64) -> i64 {
    %done = eq %n, 0
    branch %done, base, step
base:
    return %seed
step:
    %m = sub %n, 1
    %rest = call @signed(%m, %seed)
    %half = ashr %rest, %n
    return %half
}

function @mixed(%n: i64, %seed: i64) -> i64 {
    %done = eq %n, 0
    branch %done, base, step
base:
    return %seed
step:
    %m = sub %n, 1
    %rest = call @mixed(%m, %seed)
    %signed = ashr %rest, 1
    %even = and %signed, -2
    %plain = lshr %even, 2
    return %plain
}

declare @show(i64)

function @main() {
    %a = call @signed(3, -1000)
    call @show(%a)
    %b = call @signed(90, -1000)
    call @show(%b)
    %c = call @mixed(4, -1000)
    call @show(%c)
    %d = call @mixed(90, -1000)
    call @show(%d)
    return
}
