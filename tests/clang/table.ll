; A function for each row of the table in docs/llvm.md. Above each are the calls that each optimizer leaves.

@string = global i8 0 "objc_arc_inert"
declare void @work()
declare void @use(ptr)
declare ptr @make()
declare ptr @child_of(ptr)
declare i1 @test()
declare void @objc_msgSend(ptr, ptr)
!0 = !{}
declare ptr @llvm.objc.retain(ptr)
declare ptr @llvm.objc.autorelease(ptr)
declare ptr @llvm.objc.autoreleaseReturnValue(ptr)
declare ptr @llvm.objc.retainAutoreleasedReturnValue(ptr)
declare ptr @llvm.objc.loadWeakRetained(ptr)
declare void @llvm.objc.release(ptr)
declare ptr @llvm.objc.autoreleasePoolPush()
declare void @llvm.objc.autoreleasePoolPop(ptr)
declare void @llvm.objc.copyWeak(ptr, ptr)
declare ptr @llvm.objc.storeWeak(ptr, ptr)

;; The same as LLVM

; arcsat: work
; LLVM: work
define void @pair(ptr %x) {
  call ptr @llvm.objc.retain(ptr %x)
  call void @work()
  call void @llvm.objc.release(ptr %x), !clang.imprecise_release !0
  ret void
}

; arcsat: retain work work release
; LLVM: retain work work release
define void @nested(ptr %x) {
  call ptr @llvm.objc.retain(ptr %x)
  call ptr @llvm.objc.retain(ptr %x)
  call void @work()
  store i8 0, ptr %x
  call void @llvm.objc.release(ptr %x)
  call void @work()
  store i8 0, ptr %x
  call void @llvm.objc.release(ptr %x)
  ret void
}

; arcsat: retain work release
; LLVM: retain work release
define void @partial(ptr %x, i1 %c) {
  call ptr @llvm.objc.retain(ptr %x)
  br i1 %c, label %a, label %b
a:
  call void @work()
  store i8 0, ptr %x
  br label %done
b:
  br label %done
done:
  call void @llvm.objc.release(ptr %x), !clang.imprecise_release !0
  ret void
}

; arcsat: use
; LLVM: use
define void @callee_protects(ptr %x) {
  call ptr @llvm.objc.retain(ptr %x)
  call void @use(ptr %x)
  call void @llvm.objc.release(ptr %x), !clang.imprecise_release !0
  ret void
}

; arcsat: work
; LLVM: work
define void @inert() {
  call ptr @llvm.objc.retain(ptr @string)
  call void @work()
  call void @llvm.objc.release(ptr null)
  ret void
}

; arcsat: release
; LLVM: release
define void @null_phi(ptr %x, i1 %c) {
  br i1 %c, label %a, label %b
a:
  br label %done
b:
  br label %done
done:
  %p = phi ptr [ %x, %a ], [ null, %b ]
  call void @llvm.objc.release(ptr %p), !clang.imprecise_release !0
  ret void
}

; arcsat: nothing
; LLVM: nothing
define void @inlined_handshake(ptr %x) {
  call ptr @llvm.objc.autoreleaseReturnValue(ptr %x)
  call ptr @llvm.objc.retainAutoreleasedReturnValue(ptr %x)
  ret void
}

; arcsat: make
; LLVM: make
define ptr @forward_result() {
  %x = tail call ptr @make()
  call ptr @llvm.objc.retainAutoreleasedReturnValue(ptr %x)
  call ptr @llvm.objc.autoreleaseReturnValue(ptr %x)
  ret ptr %x
}

; arcsat: make release
; LLVM: make release
define void @unused_autorelease() {
  %x = call ptr @make()
  call ptr @llvm.objc.autorelease(ptr %x)
  ret void
}

; arcsat: nothing
; LLVM: nothing
define void @empty_pool() {
  %pool = call ptr @llvm.objc.autoreleasePoolPush()
  call void @llvm.objc.autoreleasePoolPop(ptr %pool)
  ret void
}

; arcsat: loadWeakRetained use release
; LLVM: loadWeakRetained retainAutoreleasedReturnValue use release release
define void @weak_reload(ptr %p) {
  %a = call ptr @llvm.objc.loadWeakRetained(ptr %p)
  %b = call ptr @llvm.objc.loadWeakRetained(ptr %p)
  call void @use(ptr %b)
  call void @llvm.objc.release(ptr %b), !clang.imprecise_release !0
  call void @llvm.objc.release(ptr %a), !clang.imprecise_release !0
  ret void
}

; arcsat: storeStrong
; LLVM: storeStrong
define void @store_strong(ptr %p, ptr %x) {
  %old = load ptr, ptr %p
  call ptr @llvm.objc.retain(ptr %x)
  store ptr %x, ptr %p
  call void @llvm.objc.release(ptr %old)
  ret void
}

; arcsat: retainAutorelease use
; LLVM: retainAutorelease use
define void @retain_autorelease(ptr %x) {
  call ptr @llvm.objc.retain(ptr %x)
  call ptr @llvm.objc.autorelease(ptr %x)
  call void @use(ptr %x)
  ret void
}

; arcsat: nothing
; LLVM: nothing
define i32 @factorial(i32 %n) {
  %c = icmp eq i32 %n, 0
  br i1 %c, label %a, label %b
a:
  ret i32 1
b:
  %m = sub i32 %n, 1
  %r = call i32 @factorial(i32 %m)
  %s = mul i32 %r, %n
  ret i32 %s
}

;; Further

; arcsat: nothing
; LLVM: retain retain release release
define void @walk(ptr %x) {
  call ptr @llvm.objc.retain(ptr %x)
  br label %a
a:
  %p = phi ptr [ %x, %0 ], [ %y, %a ]
  %y = load ptr, ptr %p
  call ptr @llvm.objc.retain(ptr %y)
  call void @llvm.objc.release(ptr %p), !clang.imprecise_release !0
  %c = icmp eq ptr %y, null
  br i1 %c, label %b, label %a
b:
  call void @llvm.objc.release(ptr %y), !clang.imprecise_release !0
  ret void
}

; arcsat: nothing
; LLVM: nothing
define void @harmless(ptr %x) {
  store i8 0, ptr %x
  ret void
}

; arcsat: harmless
; LLVM: retain harmless release
define void @visible_callee(ptr %x) {
  call ptr @llvm.objc.retain(ptr %x)
  call void @harmless(ptr null)
  store i8 0, ptr %x
  call void @llvm.objc.release(ptr %x), !clang.imprecise_release !0
  ret void
}

; arcsat: nothing
; LLVM: retain release
define void @precise_pair(ptr %x) {
  call ptr @llvm.objc.retain(ptr %x)
  store i8 0, ptr %x
  call void @llvm.objc.release(ptr %x)
  ret void
}

; arcsat: nothing
; LLVM: release retain
define void @release_then_retain(ptr %x) {
  call void @llvm.objc.release(ptr %x), !clang.imprecise_release !0
  call ptr @llvm.objc.retain(ptr %x)
  ret void
}

; arcsat: work
; LLVM: retain work release
define internal void @borrower(ptr %x) {
  call ptr @llvm.objc.retain(ptr %x)
  call void @work()
  store i8 0, ptr %x
  call void @llvm.objc.release(ptr %x), !clang.imprecise_release !0
  ret void
}

; arcsat: make retainAutoreleasedReturnValue borrower release
; LLVM: make retainAutoreleasedReturnValue borrower release
define void @lender() {
  %x = call ptr @make()
  call ptr @llvm.objc.retainAutoreleasedReturnValue(ptr %x)
  call void @borrower(ptr %x)
  store i8 0, ptr %x
  call void @llvm.objc.release(ptr %x), !clang.imprecise_release !0
  ret void
}

; arcsat: make unsafeClaimAutoreleasedReturnValue
; LLVM: make retainAutoreleasedReturnValue release
define void @claim() {
  %x = call ptr @make()
  call ptr @llvm.objc.retainAutoreleasedReturnValue(ptr %x)
  call void @llvm.objc.release(ptr %x), !clang.imprecise_release !0
  ret void
}

; arcsat: nothing
; LLVM: autoreleasePoolPush autoreleasePoolPop
define void @pool_across_blocks() {
  %pool = call ptr @llvm.objc.autoreleasePoolPush()
  br label %a
a:
  call void @llvm.objc.autoreleasePoolPop(ptr %pool)
  ret void
}

; arcsat: autoreleasePoolPush use release autoreleasePoolPop
; LLVM: autoreleasePoolPush use autorelease autoreleasePoolPop
define void @autorelease_at_pop(ptr %x) {
  %pool = call ptr @llvm.objc.autoreleasePoolPush()
  call void @use(ptr %x)
  call ptr @llvm.objc.autorelease(ptr %x)
  call void @llvm.objc.autoreleasePoolPop(ptr %pool)
  ret void
}

; arcsat: retainAutorelease use use
; LLVM: retainAutorelease use retainAutorelease use
define void @pooled_twice(ptr %x) {
  call ptr @llvm.objc.retain(ptr %x)
  call ptr @llvm.objc.autorelease(ptr %x)
  call void @use(ptr %x)
  call ptr @llvm.objc.retain(ptr %x)
  call ptr @llvm.objc.autorelease(ptr %x)
  call void @use(ptr %x)
  ret void
}

; arcsat: loadWeakRetained use release
; LLVM: loadWeakRetained loadWeakRetained use release release
define void @weak_across_blocks(ptr %p) {
  %a = call ptr @llvm.objc.loadWeakRetained(ptr %p)
  br label %next
next:
  %b = call ptr @llvm.objc.loadWeakRetained(ptr %p)
  call void @use(ptr %b)
  call void @llvm.objc.release(ptr %b), !clang.imprecise_release !0
  call void @llvm.objc.release(ptr %a), !clang.imprecise_release !0
  ret void
}

; arcsat: loadWeakRetained copyWeak use release
; LLVM: loadWeakRetained copyWeak loadWeakRetained use release release
define void @weak_copy(ptr %p, ptr noalias %q) {
  %a = call ptr @llvm.objc.loadWeakRetained(ptr %p)
  call void @llvm.objc.copyWeak(ptr %q, ptr %p)
  %b = call ptr @llvm.objc.loadWeakRetained(ptr %q)
  call void @use(ptr %b)
  call void @llvm.objc.release(ptr %b), !clang.imprecise_release !0
  call void @llvm.objc.release(ptr %a), !clang.imprecise_release !0
  ret void
}

; arcsat: storeStrong
; LLVM: release
define void @store_null(ptr %p) {
  %old = load ptr, ptr %p
  store ptr null, ptr %p
  call void @llvm.objc.release(ptr %old)
  ret void
}

; arcsat: retain work retain work release
; LLVM: retain work release retain work recurse_and_release release
define void @recurse_and_release(ptr %x) {
  call ptr @llvm.objc.retain(ptr %x)
  %c = icmp eq ptr %x, null
  br i1 %c, label %done, label %a
a:
  call void @work()
  %y = load ptr, ptr %x
  call ptr @llvm.objc.retain(ptr %y)
  call void @work()
  call void @recurse_and_release(ptr %y)
  call void @llvm.objc.release(ptr %y), !clang.imprecise_release !0
  br label %done
done:
  call void @llvm.objc.release(ptr %x), !clang.imprecise_release !0
  ret void
}

; arcsat: nothing
; LLVM: shift
define i32 @shift(i32 %n) {
  %c = icmp eq i32 %n, 0
  br i1 %c, label %a, label %b
a:
  ret i32 1
b:
  %m = sub i32 %n, 1
  %r = call i32 @shift(i32 %m)
  %s = shl i32 %r, 1
  ret i32 %s
}

;; Left alone

; arcsat: retain objc_msgSend release
; LLVM: objc_msgSend
define void @receiver(ptr %x) {
  call ptr @llvm.objc.retain(ptr %x)
  call void @objc_msgSend(ptr %x, ptr null)
  call void @llvm.objc.release(ptr %x), !clang.imprecise_release !0
  ret void
}

; arcsat: retain test release
; LLVM: test
define void @loop(ptr %x) {
  call ptr @llvm.objc.retain(ptr %x)
  br label %a
a:
  store i8 0, ptr %x
  %c = call i1 @test()
  br i1 %c, label %a, label %b
b:
  call void @llvm.objc.release(ptr %x), !clang.imprecise_release !0
  ret void
}

; arcsat: retain work release
; LLVM: work
define void @precise_inside(ptr %x) {
  call ptr @llvm.objc.retain(ptr %x)
  call ptr @llvm.objc.retain(ptr %x)
  call void @work()
  call void @llvm.objc.release(ptr %x)
  call void @llvm.objc.release(ptr %x), !clang.imprecise_release !0
  ret void
}

; arcsat: retain work retain release
; LLVM: retain work release retain
define ptr @child(ptr %x) {
  call ptr @llvm.objc.retain(ptr %x)
  call void @work()
  %y = load ptr, ptr %x
  call ptr @llvm.objc.retain(ptr %y)
  call void @llvm.objc.release(ptr %x), !clang.imprecise_release !0
  ret ptr %y
}

; arcsat: retain work use release
; LLVM: work use
define void @by_address(ptr %x) {
  %s = alloca ptr
  call ptr @llvm.objc.retain(ptr %x)
  store ptr %x, ptr %s
  call void @work()
  call void @use(ptr %s)
  call void @llvm.objc.release(ptr %x), !clang.imprecise_release !0
  ret void
}

; arcsat: child_of retainAutorelease release
; LLVM: child_of release
define ptr @returned_child(ptr %x) {
  %y = call ptr @child_of(ptr %x)
  call ptr @llvm.objc.retain(ptr %y)
  call ptr @llvm.objc.autorelease(ptr %y)
  call void @llvm.objc.release(ptr %x)
  ret ptr %y
}

; arcsat: storeWeak retain
; LLVM: storeWeak retainAutoreleasedReturnValue
define ptr @weak_store(ptr %p, ptr %x) {
  %stored = call ptr @llvm.objc.storeWeak(ptr %p, ptr %x)
  %y = call ptr @llvm.objc.loadWeakRetained(ptr %p)
  ret ptr %y
}

; arcsat: autoreleasePoolPush release autoreleasePoolPop
; LLVM: release
define void @release_in_pool(ptr %x) {
  %pool = call ptr @llvm.objc.autoreleasePoolPush()
  call void @llvm.objc.release(ptr %x)
  call void @llvm.objc.autoreleasePoolPop(ptr %pool)
  ret void
}

; arcsat: retain work release
; LLVM: storeStrong work
define void @late_release(ptr %p, ptr %x) {
  %old = load ptr, ptr %p
  call ptr @llvm.objc.retain(ptr %x)
  store ptr %x, ptr %p
  call void @work()
  call void @llvm.objc.release(ptr %old)
  ret void
}

; arcsat: retain release
; LLVM: nothing
define void @atomic(ptr %x, ptr %flag) {
  call ptr @llvm.objc.retain(ptr %x)
  store atomic i8 1, ptr %flag seq_cst, align 1
  store i8 0, ptr %x
  call void @llvm.objc.release(ptr %x), !clang.imprecise_release !0
  ret void
}

; arcsat: division
; LLVM: nothing
define i32 @division(i32 %n) {
  %r = call i32 @division(i32 1)
  %q = udiv i32 7, %n
  ret i32 %r
}
