; What only LLVM text shows of placement: marks, casts, attributes and metadata.
; passes: place

; call.marks: retains and the handshake are `tail`, an autorelease never is, and none unwinds.
define ptr @f(ptr %x, ptr %y) {
  %1 = call ptr @llvm.objc.retain(ptr %x)
  %2 = tail call ptr @llvm.objc.autorelease(ptr %y)
  call void @pass(ptr %y)
  %3 = call ptr @get()
  %4 = notail call ptr @llvm.objc.retainAutoreleasedReturnValue(ptr %3)
  call void @pass(ptr %3)
  %5 = call ptr @llvm.objc.autoreleaseReturnValue(ptr %x)
  ret ptr %x
}

; call.noop-cast, expand.forward: casts and the results of retains name the same object.
declare ptr @llvm.objc.retainedObject(ptr)
declare ptr @llvm.objc.unretainedPointer(ptr)
define void @f(ptr %x) {
  %cast = call ptr @llvm.objc.retainedObject(ptr %x)
  %held = call ptr @llvm.objc.retain(ptr %cast)
  %zero = getelementptr i8, ptr %held, i64 0
  %raw = call ptr @llvm.objc.unretainedPointer(ptr %zero)
  call void @look(ptr %raw)
  call void @llvm.objc.release(ptr %raw)
  ret void
}

; call.inert: the attribute marks an immortal object.
@literal = global i64 0 #0
attributes #0 = { "objc_arc_inert" }
define ptr @f() {
  %held = call ptr @llvm.objc.retain(ptr @literal)
  ret ptr %held
}

; The plain names mean the same.
declare ptr @objc_retain(ptr)
declare void @objc_release(ptr)
define void @f(ptr %x) {
  %held = call ptr @objc_retain(ptr %x)
  call void @anything()
  call void @objc_release(ptr %held), !clang.imprecise_release !0
  ret void
}

; conv.receiver: a method does not retain its receiver, though it does retain its other arguments.
define void @f(ptr %self, ptr %selector, ptr %argument) {
  %1 = call ptr @llvm.objc.retain(ptr %self)
  %2 = call ptr @llvm.objc.retain(ptr %argument)
  call void @objc_msgSend(ptr %self, ptr %selector, ptr %argument)
  call void @llvm.objc.release(ptr %argument), !clang.imprecise_release !0
  call void @llvm.objc.release(ptr %self), !clang.imprecise_release !0
  ret void
}

; risk.argmem: a callee that writes only its argument's memory may still free it, and it may be `%x`.
declare void @drop(ptr) nounwind memory(argmem: readwrite)
define i8 @f(ptr %x, ptr %y) {
  %held = call ptr @llvm.objc.retain(ptr %x)
  call void @drop(ptr %y)
  %byte = load i8, ptr %x
  call void @llvm.objc.release(ptr %x), !clang.imprecise_release !0
  ret i8 %byte
}

; risk.threads: while this thread waits for the lock, another may free the object.
declare i32 @llvm.objc.sync.enter(ptr)
define void @f(ptr %x) {
  %held = call ptr @llvm.objc.retain(ptr %x)
  %status = call i32 @llvm.objc.sync.enter(ptr %x)
  call void @llvm.objc.release(ptr %x), !clang.imprecise_release !0
  ret void
}

; risk.threads: the same across an exchange.
define i8 @f(ptr %x) {
  %held = call ptr @llvm.objc.retain(ptr %x)
  %old = atomicrmw xchg ptr @g, ptr null seq_cst
  %byte = load i8, ptr %x
  call void @llvm.objc.release(ptr %x), !clang.imprecise_release !0
  ret i8 %byte
}

; An invariant field of an object that is held needs no reference.
define void @f(ptr %x, ptr %selector) {
  %1 = call ptr @llvm.objc.retain(ptr %x)
  %field = load ptr, ptr %x, !invariant.load !0
  %2 = call ptr @llvm.objc.retain(ptr %field)
  call void @objc_msgSend(ptr %field, ptr %selector)
  call void @llvm.objc.release(ptr %field), !clang.imprecise_release !0
  call void @llvm.objc.release(ptr %x)
  ret void
}

; A body with weak linkage may be replaced by one that frees.
define weak void @hook() {
  ret void
}
define void @f(ptr %x) {
  %held = call ptr @llvm.objc.retain(ptr %x)
  call void @hook()
  call void @llvm.objc.release(ptr %x)
  ret void
}

; A stack block captures a value that the function already owns.
@_NSConcreteStackBlock = external global ptr
define void @f(ptr %x) {
  %block = alloca { ptr, i32, i32, ptr, ptr, ptr }
  %1 = call ptr @llvm.objc.retain(ptr %x)
  store ptr @_NSConcreteStackBlock, ptr %block
  %capture = getelementptr inbounds i8, ptr %block, i64 32
  %2 = call ptr @llvm.objc.retain(ptr %x)
  store ptr %x, ptr %capture
  call void @pass(ptr %block)
  %captured = load ptr, ptr %capture
  call void @llvm.objc.release(ptr %captured), !clang.imprecise_release !0
  call void @llvm.objc.release(ptr %x), !clang.imprecise_release !0
  ret void
}

; In any other local, the callee may put a new value.
define void @f(ptr %x) {
  %local = alloca ptr
  %1 = call ptr @llvm.objc.retain(ptr %x)
  %2 = call ptr @llvm.objc.retain(ptr %x)
  store ptr %x, ptr %local
  call void @pass(ptr %local)
  %now = load ptr, ptr %local
  call void @llvm.objc.release(ptr %now), !clang.imprecise_release !0
  call void @look(ptr %x)
  call void @llvm.objc.release(ptr %x), !clang.imprecise_release !0
  ret void
}

; Where null is a valid address, a phi of null still keeps its input's reference across the call.
define void @f(ptr %x, i1 %skip) null_pointer_is_valid {
entry:
  br i1 %skip, label %done, label %work
work:
  %held = call ptr @llvm.objc.retain(ptr %x)
  call void @anything()
  br label %done
done:
  %owed = phi ptr [ null, %entry ], [ %x, %work ]
  call void @llvm.objc.release(ptr %owed)
  ret void
}
