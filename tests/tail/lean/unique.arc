; The caller's reference makes the object shared.
function @update(%x: owned ptr, %n: i64) -> i1 {
    branch %n, more, exit
exit:
    %alone = is_unique %x
    release %x
    return %alone
more:
    retain %x
    %less = sub %n, 1
    %rest = call @update(%x, %less)
    release %x
    return %rest
}
