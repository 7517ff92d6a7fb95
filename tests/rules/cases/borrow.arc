; The borrow pass. The last function of each case is the caller.
; passes: place,fuse,borrow

; An internal function borrows in place what its caller holds anyway.
function @callee(%x) internal {
    retain %x
    call @anything()
    call @look(%x)
    release %x
    return
}
function @f() {
    %x = call @new()
    call @callee(%x)
    call @lend(%x)
    release %x
    return
}

; A parameter that the callee stores is passed owned.
function @callee(%p, %x) internal {
    retain %x
    store %p, %x
    return
}
function @f(%p) {
    %x = call @new()
    call @callee(%p, %x)
    release %x
    return
}

; A result skips the handshake.
function @callee() -> ptr internal {
    %x = call @new()
    autorelease_rv %x
    return %x
}
function @f() {
    %x = call @callee()
    retain_rv %x
    call @take(%x)
    return
}

; An exported function keeps its convention, and a loop gets a copy.
function @callee(%x) {
    retain %x
    call @anything()
    call @look(%x)
    release %x
    return
}
function @f() {
    %x = call @new()
    jump loop
loop:
    call @callee(%x)
    %c = call @more()
    branch %c, loop, done
done:
    release precise %x
    return
}

; So does one whose address is taken.
function @callee(%x) internal {
    retain %x
    call @anything()
    call @look(%x)
    release %x
    return
}
function @f() {
    store @h, @callee
    %x = call @new()
    jump loop
loop:
    call @callee(%x)
    %c = call @more()
    branch %c, loop, done
done:
    release precise %x
    return
}

; A body that the linker may replace is neither changed nor copied.
function @callee(%x) replaceable {
    retain %x
    call @anything()
    call @look(%x)
    release %x
    return
}
function @f() {
    %x = call @new()
    jump loop
loop:
    call @callee(%x)
    %c = call @more()
    branch %c, loop, done
done:
    release precise %x
    return
}

; Nor is a fixed one.
function @callee(%x) internal fixed {
    retain %x
    call @anything()
    call @look(%x)
    release %x
    return
}
function @f() {
    %x = call @new()
    call @callee(%x)
    call @lend(%x)
    release %x
    return
}

; Borrowing would put a release after this tail call.
function @callee(%x) internal {
    retain %x
    call @anything()
    call @look(%x)
    release %x
    return
}
function @f() {
    %x = load @g
    call tail @callee(%x)
    return
}

; The linker may choose another body, so the call goes to a copy, which is known to free nothing.
function @callee(%p) -> i64 equivalent {
    %n: i64 = load %p
    return %n
}
function @f(%p) {
    %x = load @g
    retain %x
    %n: i64 = call @callee(%p)
    %m: i64 = load %x
    release %x
    return
}

; A body that need not be equivalent gets no copy.
function @callee(%p) -> i64 replaceable {
    %n: i64 = load %p
    return %n
}
function @f(%p) {
    %x = load @g
    retain %x
    %n: i64 = call @callee(%p)
    %m: i64 = load %x
    release %x
    return
}

; Nor does one whose copy would save nothing.
function @callee(%p) equivalent {
    call @anything()
    return
}
function @f(%p) {
    %x = load @g
    retain %x
    call @callee(%p)
    %m: i64 = load %x
    release %x
    return
}

; A loop that takes its own reference asks nothing of its caller, though a walk inside it leans on that reference.
function @callee(%x) internal {
    retain %x
    jump loop(%x)
loop(%list):
    call @anything()
    retain %list
    jump walk(%list)
walk(%node):
    %next = load %node
    retain %next
    release %node
    %c: i1 = load %next
    branch %c, walk(%next), found
found:
    release %next
    %other = call @new()
    release %list
    %d = call @more()
    branch %d, loop(%other), done
done:
    release %other
    return
}
function @f() {
    %x = call @new()
    call @callee(%x)
    release %x
    return
}

; The callee may consume a reference unseen, whatever its convention becomes. So the last pair stays.
function @callee(%x) internal {
    retain %x
    retain %x
    store @g, %x
    call @look(%x)
    release %x
    return
}
function @f(%x) {
    retain %x
    %y = call @new()
    call @callee(%y)
    release %y
    call @callee(%x)
    retain %x
    call @anything()
    call @look(%x)
    release %x
    return
}
