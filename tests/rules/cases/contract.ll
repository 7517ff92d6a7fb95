; The final form of LLVM text: markers, bundles and fused calls.
target triple = "arm64-apple-macosx13.0.0"
!llvm.module.flags = !{!1}
!1 = !{i32 1, !"clang.arc.retainAutoreleasedReturnValueMarker", !"mov\09fp, fp"}

; contract.retain-rv, contract.marker: the marker goes between a call and what takes its offer.
define void @f() {
  %x = call ptr @get()
  %held = call ptr @llvm.objc.retain(ptr %x)
  store ptr %x, ptr @g
  %y = call ptr @get()
  %dropped = call ptr @llvm.objc.unsafeClaimAutoreleasedReturnValue(ptr %y)
  ret void
}

; contract.bundle, contract.claim, contract.drop-use: a bundled call is `notail`, and this target can claim.
define void @f() {
  %x = call ptr @get() [ "clang.arc.attachedcall"(ptr @llvm.objc.retainAutoreleasedReturnValue) ]
  call void (...) @llvm.objc.clang.arc.noop.use(ptr %x)
  call void @anything()
  call void (...) @llvm.objc.clang.arc.use(ptr %x)
  call void @llvm.objc.release(ptr %x), !clang.imprecise_release !0
  ret void
}

; contract.bundle: the normal edge of a bundled invoke gets a block of its own.
define ptr @f(i1 %skip) personality ptr @__gxx_personality_v0 {
entry:
  br i1 %skip, label %done, label %try
try:
  %x = invoke ptr @get() [ "clang.arc.attachedcall"(ptr @llvm.objc.retainAutoreleasedReturnValue) ] to label %done unwind label %pad
done:
  %result = phi ptr [ null, %entry ], [ %x, %try ]
  ret ptr %result
pad:
  %exception = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %exception
}

; ret.forward: the bundle goes with the offer.
define ptr @f() {
  %x = call ptr @get() [ "clang.arc.attachedcall"(ptr @llvm.objc.retainAutoreleasedReturnValue) ]
  call void (...) @llvm.objc.clang.arc.noop.use(ptr %x)
  %offered = tail call ptr @llvm.objc.autoreleaseReturnValue(ptr %x)
  ret ptr %x
}

; A bundled result that is dropped is claimed.
define void @f() {
  %x = call ptr @get() [ "clang.arc.attachedcall"(ptr @llvm.objc.retainAutoreleasedReturnValue) ]
  call void (...) @llvm.objc.clang.arc.noop.use(ptr %x)
  call void @llvm.objc.release(ptr %x), !clang.imprecise_release !0
  ret void
}

; contract.reuse-result: later uses take the retain's result.
define void @f(ptr %x) {
  %held = call ptr @llvm.objc.retain(ptr %x)
  call void @anything()
  call void @look(ptr %x)
  call void @llvm.objc.release(ptr %x)
  ret void
}

; contract.store-strong, contract.retain-autorelease, contract.retain-autorelease-rv: new calls are declared.
define ptr @f(ptr %x, ptr %y) {
  %1 = call ptr @llvm.objc.retain(ptr %y)
  %2 = call ptr @llvm.objc.autorelease(ptr %y)
  %3 = call ptr @llvm.objc.retain(ptr %x)
  %old = load ptr, ptr @g
  store ptr %x, ptr @g
  call void @llvm.objc.release(ptr %old)
  call void @pass(ptr %y)
  %z = load ptr, ptr @g
  %4 = call ptr @llvm.objc.retain(ptr %z)
  %5 = call ptr @llvm.objc.autoreleaseReturnValue(ptr %z)
  ret ptr %z
}

; contract.store-strong: with a stack slot in the function, the call is not `tail`.
define void @f(ptr %x) {
  %slot = alloca ptr
  call void @pass(ptr %slot)
  %held = call ptr @llvm.objc.retain(ptr %x)
  %old = load ptr, ptr %slot
  store ptr %x, ptr %slot
  call void @llvm.objc.release(ptr %old)
  call void @pass(ptr %slot)
  ret void
}

; contract.init-weak-null: a plain store.
declare ptr @llvm.objc.initWeak(ptr, ptr)
define ptr @f(ptr %slot) {
  %stored = call ptr @llvm.objc.initWeak(ptr %slot, ptr null)
  ret ptr %stored
}

; A new call in a Windows funclet gets its bundle.
declare i32 @__CxxFrameHandler3(...)
define void @f() personality ptr @__CxxFrameHandler3 {
entry:
  invoke void @anything() to label %done unwind label %clean
clean:
  %pad = cleanuppad within none []
  %old = load ptr, ptr @g
  store ptr null, ptr @g
  call void @llvm.objc.release(ptr %old) [ "funclet"(token %pad) ]
  cleanupret from %pad unwind to caller
done:
  ret void
}
