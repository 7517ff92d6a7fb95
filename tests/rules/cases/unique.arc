; A runtime with explicit conventions and a test for uniqueness, in which no object may die early.
; runtime: lean

; A pair around code that frees nothing goes.
function @f(%x) {
    retain %x
    call @look(%x)
    release %x
    return
}

; An unseen callee protects nothing here.
function @f(%x) {
    retain %x
    call @pass(%x)
    release %x
    return
}

; The second reference makes the object shared, so the pair stays around the test.
function @f(%x: owned ptr) -> i1 {
    retain %x
    %alone = is_unique %x
    release %x
    release %x
    return %alone
}

; The same for a borrowed parameter.
function @f(%x: borrowed ptr) -> i1 {
    retain %x
    %alone = is_unique %x
    release %x
    return %alone
}

; The same when a callee may test it under another name.
function @f(%c: i1) {
    %x = call @new()
    retain %x
    %s = select %c, %x, @g
    call @lend(%s)
    release %x
    release %x
    return
}
