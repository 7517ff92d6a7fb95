; How LLVM text records the conventions that the borrow pass chose, so that a second run keeps to them.
; passes: place,fuse,borrow

; In place.
define internal void @callee(ptr %x) {
  %held = call ptr @llvm.objc.retain(ptr %x)
  call void @anything()
  call void @look(ptr %x)
  call void @llvm.objc.release(ptr %x), !clang.imprecise_release !0
  ret void
}
define void @f(ptr %x) {
  %held = call ptr @llvm.objc.retain(ptr %x)
  call void @callee(ptr %x)
  call void @look(ptr %x)
  call void @llvm.objc.release(ptr %x), !clang.imprecise_release !0
  ret void
}

; In a copy.
define ptr @callee() {
  %x = load ptr, ptr @g
  %held = call ptr @llvm.objc.retain(ptr %x)
  %offered = tail call ptr @llvm.objc.autoreleaseReturnValue(ptr %x)
  ret ptr %x
}
define void @f(i1 %again) {
entry:
  br label %loop
loop:
  %x = call ptr @callee()
  %held = call ptr @llvm.objc.retainAutoreleasedReturnValue(ptr %x)
  call void @anything()
  call void @llvm.objc.release(ptr %x)
  br i1 %again, label %loop, label %done
done:
  ret void
}

; The first call may consume a reference and the second return its argument with one, so the retain stays.
declare ptr @make()
declare void @consume(ptr)
declare ptr @same(ptr returned)
define void @f() {
  %x = call ptr @make()
  %own = call ptr @llvm.objc.retainAutoreleasedReturnValue(ptr %x)
  %given = call ptr @llvm.objc.retain(ptr %x)
  call void @consume(ptr %x)
  %back = call ptr @same(ptr %x)
  %held = call ptr @llvm.objc.retainAutoreleasedReturnValue(ptr %back)
  call void @llvm.objc.release(ptr %x), !clang.imprecise_release !0
  call void @anything()
  %v = load i8, ptr %x
  call void @llvm.objc.release(ptr %x), !clang.imprecise_release !0
  ret void
}
