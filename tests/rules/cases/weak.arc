; The rules of weak.rules.

; weak.dead-load: nobody looks at the result.
function @f(%p) {
    %x = load_weak %p
    return
}

; The same for a retained load and its release.
function @f(%p) {
    %x = load_weak_retained %p
    release %x
    return
}

; dead-weak-load/discarded: the result is used.
function @f(%p) {
    %x = load_weak %p
    call @lend(%x)
    return
}

; dead-weak-pair/discarded: the result is tested.
function @f(%p) -> i1 {
    %x = load_weak_retained %p
    release %x
    %gone = eq %x, null
    return %gone
}

; weak.forward-load: the second load repeats the first.
function @f(%p) {
    %a = load_weak_retained %p
    call @look(%a)
    %b = load_weak_retained %p
    call @lend(%b)
    release %b
    release %a
    return
}

; The first load already put the object into the pool.
function @f(%p) {
    %a = load_weak %p
    %b = load_weak %p
    call @lend(%a)
    call @lend(%b)
    return
}

; risk.weak-lifetime: the second load must still put it there, since `%a` is released before the use.
function @f(%p) {
    %a = load_weak_retained %p
    %b = load_weak %p
    release precise %a
    call @lend(%b)
    return
}

; weak.forward-store, risk.weak-dying: the load yields the store's result, which is null for a dying object,
; and not `%x`.
function @f(%p, %x) {
    %stored = store_weak %p, %x
    %y = load_weak_retained %p
    call @take(%y)
    return
}

; Across blocks.
function @f(%c: i1, %p) {
    %a = load_weak_retained %p
    branch %c, again, done
again:
    %b = load_weak_retained %p
    call @take(%b)
    jump done
done:
    call @take(%a)
    return
}

; Through a copy of the slot.
function @f(%p) {
    %q = alloca
    %a = load_weak_retained %p
    copy_weak %q, %p
    %b = load_weak_retained %q
    call @take(%a)
    call @take(%b)
    destroy_weak %q
    return
}

; Through a move of the slot. The source may be cleared, so its load stays.
function @f(%p) {
    %q = alloca
    %a = load_weak_retained %p
    move_weak %q, %p
    %b = load_weak_retained %q
    %c = load_weak_retained %p
    call @take(%a)
    call @take(%b)
    call @take(%c)
    destroy_weak %q
    return
}

; reuse-weak-retained/known: the call may clear or set the slot.
function @f(%p) {
    %a = load_weak_retained %p
    call @take(%a)
    %b = load_weak_retained %p
    call @take(%b)
    return
}

; reuse-weak/known: a store to what may be the same slot.
function @f(%p, %q, %x) {
    %a = load_weak_retained %p
    %stored = store_weak %q, %x
    %b = load_weak %p
    call @take(%a)
    call @lend(%b)
    return
}

; reuse-weak-pooled/pooled: the first load did not put it into the pool.
function @f(%p) {
    %a = load_weak_retained %p
    %b = load_weak %p
    call @take(%a)
    call @lend(%b)
    return
}

; weak.dead-slot: nothing reads the slot.
function @f(%x, %y) {
    %p = alloca
    %a = init_weak %p, %x
    %b = store_weak %p, %y
    call @anything()
    destroy_weak %p
    return
}

; dead-weak-store/unread: the slot is read.
function @f(%x) {
    %p = alloca
    %a = init_weak %p, %x
    call @anything()
    %b = store_weak %p, null
    call @pass(%p)
    destroy_weak %p
    return
}

; dead-weak-slot/unread, risk.weak-dying: the result tells whether the object is dying.
function @f(%x) {
    %p = alloca
    %a = init_weak %p, %x
    call @lend(%a)
    destroy_weak %p
    return
}

; contract.init-weak-null: the runtime keeps no record of null.
function @f(%p) {
    %a = init_weak %p, null
    return
}

; init-weak-null/null: an object must be recorded.
function @f(%p, %x) {
    %a = init_weak %p, %x
    return
}

; weak.null-slot: a null address is undefined behaviour, which is left as it is.
function @f() {
    %x = load_weak null
    call @lend(%x)
    return
}
