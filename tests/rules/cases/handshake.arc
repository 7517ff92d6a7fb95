; The rules of handshake.rules.

; rv.cancel: after inlining, the two halves meet.
function @f(%x: owned ptr) {
    autorelease_rv %x
    retain_rv %x
    call @take(%x)
    return
}

; rv.cancel-claim: the offer is taken and dropped.
function @f(%x: owned ptr) {
    call @lend(%x)
    autorelease_rv %x
    claim_rv %x
    return
}

; A fused offer cancels too.
function @f(%x) {
    retain_autorelease_rv %x
    retain_rv %x
    call @take(%x)
    return
}

; The halves meet across code that makes no call.
function @f(%x: owned ptr) {
    autorelease_rv %x
    store @h, 1
    retain_rv %x
    call @take(%x)
    return
}

; rv.cancel: the halves name two phis that are the same.
function @f(%c: i1, %x: owned ptr) {
    branch %c, done(%x, %x), other
other:
    release %x
    %y = call @new()
    jump done(%y, %y)
done(%a, %b):
    autorelease_rv %a
    retain_rv %b
    call @take(%b)
    return
}

; sink-offer/calls-nothing: after a call the offer is in the pool, and the claim does nothing.
function @f(%x: owned ptr) {
    autorelease_rv %x
    call @anything()
    claim_rv %x
    call @lend(%x)
    return
}

; rv.demote-retain: away from its call, a retain_rv is a retain, and pairs as one.
function @f(%x) {
    retain_rv %x
    call @look(%x)
    release %x
    return
}

; demote-retain/detached: right after its call it takes the offer, which a fused call would not.
function @f() {
    %x = call @get()
    retain_rv %x
    autorelease %x
    call @lend(%x)
    return
}

; rv.demote-autorelease: the object is not returned, so nobody will take the offer.
function @f(%x: owned ptr) {
    autorelease_rv %x
    call @lend(%x)
    return
}

; demote-autorelease/unreturned: the caller may take this offer, though the pool already holds the object.
function @f(%x: owned ptr) -> ptr {
    autorelease %x
    retain_autorelease_rv %x
    return %x
}

; ret.forward: a result goes on as it came.
function @f() -> ptr {
    %x = call @get()
    retain_rv %x
    autorelease_rv %x
    return %x
}

; The same with a plain retain.
function @f() -> ptr {
    %x = call @get()
    retain %x
    autorelease_rv %x
    return %x
}

; The same with a plain autorelease.
function @f() -> ptr {
    %x = call @get()
    retain_rv %x
    autorelease %x
    return %x
}

; The same with both plain.
function @f() -> ptr {
    %x = call @get()
    retain %x
    autorelease %x
    return %x
}

; The same with a store between.
function @f() -> ptr {
    %x = call @get()
    retain_rv %x
    store @h, 1
    autorelease_rv %x
    return %x
}

; The same with a store between and a plain retain.
function @f() -> ptr {
    %x = call @get()
    retain %x
    store @h, 1
    autorelease_rv %x
    return %x
}

; forward-result/produces: the call's own reference is a second one, which the offer does not cover.
function @f() -> ptr {
    %x = call @new()
    retain_rv %x
    autorelease_rv %x
    return %x
}

; forward-retained/produces: the same with a plain retain.
function @f() -> ptr {
    %x = call @new()
    retain %x
    autorelease_rv %x
    return %x
}

; forward-pooled/produces: the same with a plain autorelease.
function @f() -> ptr {
    %x = call @new()
    retain_rv %x
    autorelease %x
    return %x
}

; forward-plain/produces: the same with both plain.
function @f() -> ptr {
    %x = call @new()
    retain %x
    autorelease %x
    return %x
}

; forward-result-late/produces: an owned result, with a store between.
function @f() -> ptr {
    %x = call @new()
    retain_rv %x
    store @h, 1
    autorelease_rv %x
    return %x
}

; forward-retained-late/produces: the same with a plain retain.
function @f() -> ptr {
    %x = call @new()
    retain %x
    store @h, 1
    autorelease_rv %x
    return %x
}

; forward-result/returns, risk.return: the parent's release may free the result, so the pool must hold it.
function @f(%parent: owned ptr) -> ptr {
    %x = call @child(%parent)
    retain_rv %x
    autorelease_rv %x
    release precise %parent
    call @lend(%x)
    retain %x
    autorelease_rv %x
    return %x
}

; forward-retained/returns: the same with a plain retain.
function @f(%parent: owned ptr) -> ptr {
    %x = call @child(%parent)
    retain %x
    autorelease_rv %x
    release precise %parent
    call @lend(%x)
    retain %x
    autorelease_rv %x
    return %x
}

; forward-pooled/returns: the same with a plain autorelease.
function @f(%parent: owned ptr) -> ptr {
    %x = call @child(%parent)
    retain_rv %x
    autorelease %x
    release precise %parent
    call @lend(%x)
    retain %x
    autorelease_rv %x
    return %x
}

; forward-plain/returns: the same with both plain.
function @f(%parent: owned ptr) -> ptr {
    %x = call @child(%parent)
    retain %x
    autorelease %x
    release precise %parent
    call @lend(%x)
    retain %x
    autorelease_rv %x
    return %x
}

; forward-result-late/returns: the same with a store between.
function @f(%parent: owned ptr) -> ptr {
    %x = call @child(%parent)
    retain_rv %x
    store @h, 1
    autorelease_rv %x
    release precise %parent
    call @lend(%x)
    retain %x
    autorelease_rv %x
    return %x
}

; forward-retained-late/returns: the same with a store between and a plain retain.
function @f(%parent: owned ptr) -> ptr {
    %x = call @child(%parent)
    retain %x
    store @h, 1
    autorelease_rv %x
    release precise %parent
    call @lend(%x)
    retain %x
    autorelease_rv %x
    return %x
}

; risk.return: a release between the autorelease and the return.
function @f(%parent: owned ptr) -> ptr {
    %x = call @child(%parent)
    retain %x
    autorelease %x
    release precise %parent
    return %x
}

; forward-result-late/calls-nothing: the call between may free the result.
function @f() -> ptr {
    %x = call @get()
    retain_rv %x
    call @anything()
    autorelease_rv %x
    return %x
}

; forward-retained-late/calls-nothing: the same with a plain retain.
function @f() -> ptr {
    %x = call @get()
    retain %x
    call @anything()
    autorelease_rv %x
    return %x
}

; contract.retain-rv: right after its call, a retain can take an offer.
function @f() {
    %x = call @get()
    retain %x
    call @anything()
    call @lend(%x)
    release %x
    return
}

; promote-retain/produces: an owned result comes with no offer.
function @f() {
    %x = call @new()
    retain %x
    call @take(%x)
    call @take(%x)
    return
}

; promote-retain/never-spare: `%y` needs no reference, as the release of `%x` frees nothing. After a retain_rv
; it could.
function @f(%n: i64) {
    %x = call @get()
    retain %x
    switch %n, left weight(999), middle weight(999), right weight(999), drop weight(1)
left:
    call @take(%x)
    return
middle:
    call @take(%x)
    return
right:
    call @take(%x)
    return
drop:
    %y = load @g
    retain %y
    release precise %x
    call @look(%y)
    release %y
    return
}

; A result that is dropped at once is claimed. Deleting the pair would leave it in the pool.
function @f() {
    %x = call @get()
    retain_rv %x
    release %x
    return
}

; A result that is only compared with null is claimed at its call.
function @f() -> i1 {
    %x = call @get()
    retain_rv %x
    %none = eq %x, null
    call @print()
    release %x
    return %none
}

; claim-early/unrelated: the result is used.
function @f() {
    %x = call @get()
    retain_rv %x
    call @lend(%x)
    release %x
    return
}

; claim-early/unrelated: the release is precise.
function @f() {
    %x = call @get()
    retain_rv %x
    call @print()
    release precise %x
    return
}

; claim-early/may-land: the call frees nothing, so `%y` has no reference yet, and the result's destructor
; could free it.
function @f() {
    %y = load @g
    %x = call @get() effects(autoreleases)
    retain_rv %x
    call @look(%y)
    release %x
    return
}
