; A runtime with explicit conventions, in which an object may die early.
; runtime: lean, early death

; The walk borrows its first node, whose last release must then stay below the loop.
function @f(%c: i1) {
    %x = load @g
    retain %x
    call @anything()
    retain %x
    retain %x
    jump loop(%x)
loop(%p):
    branch %c, step, done
step:
    %next = load %p
    retain %next
    release %p
    jump loop(%next)
done:
    release %p
    release %x
    release %x
    return
}
