; The rules of place.rules, on branches, loops and exception edges.
; passes: place

; Nothing between.
function @f(%x) {
    retain %x
    release precise %x
    return
}

; A release and then a retain.
function @f(%x: owned ptr) {
    release %x
    retain %x
    call @take(%x)
    return
}

; pair.precise: nothing between can free, so even a precise pair around a use goes.
function @f(%x) {
    retain %x
    call @look(%x)
    release precise %x
    return
}

; pair.imprecise, ok.early-death: nothing needs the object after the call.
function @f(%x) {
    retain %x
    call @look(%x)
    call @anything()
    release %x
    return
}

; spare-step/spare: a precise release keeps it alive through the call.
function @f(%x) {
    retain %x
    call @anything()
    release precise %x
    return
}

; raise-release/independent: it is used after the call.
function @f(%x) {
    retain %x
    call @anything()
    call @look(%x)
    release %x
    return
}

; A `keep` is a use.
function @f(%x) {
    retain %x
    call @anything()
    keep %x
    release %x
    return
}

; ok.alias-use: a use of another pointer is no use of this one.
function @f(%x, %y: borrowed ptr) {
    retain %x
    call @anything()
    call @look(%y)
    release %x
    return
}

; conv.callee-protects: an unseen callee retains its argument before it frees anything.
function @f(%x) {
    retain %x
    call @pass(%x)
    release %x
    return
}

; That does not cover an indirect call.
function @f(%x, %callee) {
    retain %x
    call %callee(%x)
    release %x
    return
}

; Nor a borrowed parameter.
function @f(%x) {
    retain %x
    call @lend(%x)
    release %x
    return
}

; Another object's destructor may free this one.
function @f(%x, %y: owned ptr) {
    retain %x
    release precise %y
    call @look(%x)
    release %x
    return
}

; pair.nested: the inner pair goes, whatever is inside.
function @f(%x) {
    retain %x
    retain %x
    call @anything()
    call @lend(%x)
    release %x
    release %x
    return
}

; Pairs inside an owned result's life.
function @f() {
    %x = call @new()
    retain %x
    call @lend(%x)
    release %x
    retain %x
    call @lend(%x)
    release %x
    release precise %x
    return
}

; pair.static: a global's address and a constant's value never die.
function @f() {
    %x = load @fixed
    retain %x
    retain @g
    call @anything()
    release precise @g
    release precise %x
    return
}

; A pair over a diamond.
function @f(%c: i1, %x) {
    retain %x
    branch %c, left, right
left:
    call @look(%x)
    jump done
right:
    call @print()
    jump done
done:
    release precise %x
    return
}

; One retain and a release on each path.
function @f(%c: i1, %x) {
    retain %x
    branch %c, left, right
left:
    release precise %x
    return
right:
    call @look(%x)
    release precise %x
    return
}

; A retain on each path and one release.
function @f(%c: i1, %x) {
    branch %c, left, right
left:
    retain %x
    jump done
right:
    retain %x
    call @look(%x)
    jump done
done:
    release precise %x
    return
}

; pair.partial: only the path that needs the pair keeps it.
function @f(%c: i1, %x) {
    retain %x
    branch %c, slow, done
slow:
    call @lend(%x)
    jump done
done:
    release %x
    return
}

; The release goes on a split edge, since the other two paths need no pair.
function @f(%c: i1, %d: i1, %x) {
    retain %x
    branch %c, slow weight(1), done weight(99)
slow:
    call @lend(%x)
    branch %d, done, again
again:
    call @lend(%x)
    jump done
done:
    release %x
    return
}

; An edge that takes no code is not split.
function @f(%c: i1, %d: i1, %x) {
    retain %x
    branch %c, slow weight(1), done weight(99)
slow:
    call @lend(%x)
    opaque effects() to fixed done, fixed again
again:
    call @lend(%x)
    jump done
done:
    release %x
    return
}

; The retain moves to the only path that keeps the reference.
function @f(%c: i1, %x) {
    retain %x
    branch %c, give, drop
give:
    call @take(%x)
    return
drop:
    release %x
    return
}

; spare-join/spare: the rare path may have freed the object, so it cannot be retained where the paths meet.
function @f(%c: i1, %d: i1, %x) {
    retain %x
    branch %c, call, done
call:
    call @anything()
    branch %d, leave weight(99), done weight(1)
leave:
    release %x
    return
done:
    call @lend(%x)
    release %x
    return
}

; Nothing needs the object after the calls of either path.
function @f(%c: i1, %x) {
    retain %x
    branch %c, left, right
left:
    call @anything()
    jump done
right:
    call @anything()
    jump done
done:
    release %x
    return
}

; raise-release-join/independent: the loop's next trip uses the object.
function @f(%x) {
    retain %x
    jump loop
loop:
    call @look(%x)
    %c = call @more()
    branch %c, loop, done
done:
    release %x
    return
}

; A pair around a loop that frees nothing.
function @f(%x) {
    retain %x
    jump loop
loop:
    call @look(%x)
    %c: i1 = load @h
    branch %c, loop, done
done:
    release precise %x
    return
}

; A pair in a loop, inside an outer pair.
function @f(%x) {
    retain %x
    jump loop
loop:
    retain %x
    call @lend(%x)
    release %x
    %c = call @more()
    branch %c, loop, done
done:
    release precise %x
    return
}

; A loop with two entries.
function @f(%c: i1, %x) {
    retain %x
    branch %c, a, b
a:
    call @look(%x)
    %d: i1 = load @h
    branch %d, b, done
b:
    call @print()
    jump a
done:
    release precise %x
    return
}

; Each path releases, and the retain follows where they meet.
function @f(%c: i1, %x: owned ptr) {
    branch %c, left, right
left:
    call @lend(%x)
    release %x
    jump done
right:
    release %x
    jump done
done:
    retain %x
    call @take(%x)
    return
}

; A release and a retain around a use.
function @f(%x: owned ptr) {
    release %x
    call @look(%x)
    retain %x
    call @take(%x)
    return
}

; hold-step/retained-next: on the rare path the object dies before the call, and must go on doing so.
function @f(%c: i1, %x: owned ptr) {
    release precise %x
    call @print()
    branch %c, again weight(99), done weight(1)
again:
    retain %x
    call @take(%x)
    return
done:
    return
}

; hold-join/retained-next: on the rare path the object dies before the call, and must go on doing so.
function @f(%c: i1, %d: i1, %x: owned ptr) {
    branch %c, left, right
left:
    release %x
    jump meet
right:
    call @lend(%x)
    release %x
    jump meet
meet:
    call @anything()
    branch %d, again weight(99), done weight(1)
again:
    retain %x
    call @take(%x)
    return
done:
    return
}

; A pair goes with the release on its exception edge.
function @f(%x) {
    retain %x
    call @print() to next, unwind handler
next:
    release precise %x
    return
handler:
    pad
    release precise %x
    throw
}

; Only the handler needs the object, but that is too late to retain it.
function @f(%x) {
    retain %x
    call @anything() to next, unwind handler
next:
    release %x
    return
handler:
    pad
    call @look(%x)
    release %x
    throw
}

; The handler does not release, so the retain moves there.
function @f(%x) {
    retain %x
    call @fail() to next, unwind handler
next:
    release precise %x
    return
handler:
    pad
    throw
}

; The later call may jump back to the first, and the use then runs again.
function @f(%x) {
    retain %x
    call @print() effects(returns_twice)
    call @look(%x)
    call @anything()
    release %x
    return
}

; Below a call that returns twice, the retain could run twice.
function @f(%c: i1, %x) {
    retain %x
    call @print() effects(returns_twice)
    branch %c, give, drop
give:
    call @take(%x)
    return
drop:
    release %x
    return
}

; spare-step/movable, raise-release/movable: an offer keeps the count that it had, since a handshake may
; follow.
function @f(%x) -> ptr {
    retain %x
    retain %x
    autorelease_rv %x
    release %x
    return %x
}

; Unbalanced code is valid: what can be proven goes, and the rest stays.
function @f(%x) {
    retain %x
    retain %x
    call @look(%x)
    release %x
    return
}

; Unreachable code is valid too.
function @f(%x) {
    retain %x
    release %x
    return
dead:
    release %x
    jump dead
}
