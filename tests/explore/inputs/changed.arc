; One function for each fate.

declare @unknown()
declare @read(borrowed ptr) effects(reads)

function @removed(%x) {
    retain %x
    call @read(%x)
    release %x
    release null
    return
}

function @moved(%x, %rare: i1) {
    retain %x
    branch %rare, slow, done
slow:
    call @unknown()
    call @read(%x)
    jump done
done:
    release %x
    return
}

function @fused(%slot, %new) {
    retain %new
    %old = load %slot
    store %slot, %new
    release %old
    return
}

function @replaced_then_removed(%x) {
    retain_rv %x
    call @read(%x)
    release %x
    return
}
