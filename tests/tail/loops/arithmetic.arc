declare @print(i64) effects(traps)

function @triangle(%n: i64) -> i64 {
    %done = lt %n, 1
    branch %done, exit(0), more
more:
    %less = sub %n, 1
    %rest = call @triangle(%less)
    %sum = add %n, %rest
    jump exit(%sum)
exit(%result: i64):
    return %result
}

; Sums, differences and shifts mix, also between two calls.
function @mixed(%n: i64) -> i64 {
    %done = lt %n, 1
    branch %done, base, more
base:
    return 3
more:
    %less = sub %n, 1
    %odd = and %n, 1
    branch %odd, left, right
left:
    %a = call @mixed(%less)
    %shifted = shl %a, 2
    %square = mul %n, %n
    %x = sub %square, %shifted
    return %x
right:
    %b = call @mixed(%less)
    %y = sub %b, %n
    return %y
}

; The outermost call that ignores its result decides.
function @highest(%n: i64) -> i64 {
    switch %n, base, other, join, join, join, join, join, join, join, join, join, join, join
base:
    return 0
other:
    %ignored = call @highest(0)
    return 5
join:
    %less = sub %n, 1
    %rest = call @highest(%less)
    %most = smax %rest, %less
    return %most
}

function @main() {
    %a = call @triangle(12)
    call @print(%a)
    %b = call @mixed(12)
    call @print(%b)
    %c = call @highest(12)
    call @print(%c)
    return
}
