; The rules of pool.rules.

; autorelease.to-release: nothing uses the object, so it may die at once.
function @f() {
    %x = call @new()
    autorelease %x
    call @anything()
    return
}

; So a retain and an autorelease of such an object both go.
function @f(%x) {
    call @anything()
    retain %x
    autorelease %x
    return
}

; autorelease-now/only-counted: the call relies on the pool.
function @f() {
    %x = call @new()
    autorelease %x
    call @lend(%x)
    return
}

; pool.empty: nothing in the pool can autorelease.
function @f() {
    %t = pool_push
    call @print()
    pool_pop %t
    return
}

; The same across blocks, with two pops.
function @f(%c: i1) {
    %t = pool_push
    branch %c, left, right
left:
    call @print()
    pool_pop %t
    return
right:
    pool_pop %t
    return
}

; Empty pools inside each other.
function @f() {
    %outer = pool_push
    %inner = pool_push
    pool_pop %inner
    pool_pop %outer
    return
}

; A visible callee is summarized once, however many paths of calls reach it.
function @leaf() {
    store @h, 1
    return
}
function @middle() {
    call @leaf()
    call @leaf()
    return
}
function @f() {
    %t = pool_push
    call @middle()
    call @middle()
    pool_pop %t
    return
}

; empty-pool/pools-nothing: the call may autorelease.
function @f() {
    %t = pool_push
    call @anything()
    pool_pop %t
    call @print()
    return
}

; conv.pool-release is not taken: a destructor may autorelease.
function @f(%x: owned ptr) {
    %t = pool_push
    release precise %x
    pool_pop %t
    return
}

; An autorelease into a pool that this function pops is a release after the last use.
function @f() {
    %t = pool_push
    %x = call @new()
    autorelease %x
    call @look(%x)
    pool_pop %t
    return
}

; release-at-pop/pops: a return is no pop, and the caller needs the object.
function @f(%p) -> ptr {
    %x = load %p
    retain %x
    call @anything() never(unwinds)
    store @h, 1
    autorelease %x
    return %x
}

; release-at-pop/same-pool: the pop is of an inner pool, and the object outlives it.
function @f(%x: owned ptr) {
    autorelease %x
    %t = pool_push
    call @anything() never(unwinds)
    pool_pop %t
    call @lend(%x)
    return
}

; release-at-pop/never-unwinds: an exception would skip the release.
function @f(%x: owned ptr) {
    %t = pool_push
    autorelease %x
    call @lend(%x)
    pool_pop %t
    return
}

; The pool need not hold an object twice.
function @f(%x: owned ptr) {
    autorelease %x
    retain %x
    autorelease %x
    call @lend(%x)
    return
}

; The same with a call between, and fused operations.
function @f(%x) {
    retain_autorelease %x
    call @anything()
    retain_autorelease %x
    call @lend(%x)
    return
}

; pooled-again/same-pool: the first pool is gone by the second autorelease.
function @f(%x: borrowed ptr, %t) {
    retain_autorelease %x
    call @anything()
    pool_pop %t
    retain_autorelease %x
    call @lend(%x)
    return
}

; An autorelease rises to its retain, across a call.
function @f(%x) {
    retain %x
    call @anything() never(unwinds)
    autorelease %x
    call @lend(%x)
    return
}

; raise-autorelease/same-pool: it would land in the pool that is popped.
function @f(%x, %t) {
    retain %x
    pool_pop %t
    autorelease %x
    call @lend(%x)
    return
}
