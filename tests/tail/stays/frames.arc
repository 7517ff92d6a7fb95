global @address

function @given_slot(%p) {
    %slot = alloca
    call @given_slot(%slot)
    return
}

function @escaped() {
    %slot = alloca
    store @address, %slot
    call @escaped()
    return
}

function @dynamic(%n: i64) {
    %slot = alloca %n
    call @dynamic(%n)
    return
}

function @forbidden() {
    call notail @forbidden()
    return
}

function @turned_off() no_tail_calls {
    call @turned_off()
    return
}

function @guarded() {
    call @guarded() to done, unwind handler
done:
    return
handler:
    pad
    throw
}

function @fabs(%x: i64) -> i64 {
    %y = call @fabs(%x)
    return %y
}

; The call may end the program before the division traps.
function @divides(%a: i64, %b: i64) -> i64 {
    %rest = call @divides(%b, %a)
    %quotient: i64 = opaque %a, %b effects(traps)
    %sum = add %rest, %quotient
    return %sum
}

function @reads(%p) -> i64 {
    %rest = call @reads(%p)
    %value: i64 = load %p
    %sum = add %rest, %value
    return %sum
}

function @squares(%n: i64) -> i64 {
    %rest = call @squares(%n)
    %square = mul %rest, %rest
    return %square
}

function @two_kinds(%n: i64) -> i64 {
    %rest = call @two_kinds(%n)
    %sum = add %rest, %n
    %bits = xor %sum, %n
    return %bits
}
