declare @keep(owned ptr, owned ptr, owned ptr)

function @thrice(%x: borrowed ptr) {
    retain %x
    retain %x
    retain %x
    call @keep(%x, %x, %x)
    return
}
