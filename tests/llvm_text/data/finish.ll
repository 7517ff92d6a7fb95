declare void @use(ptr)
declare ptr @llvm.objc.retain(ptr)
declare void @llvm.objc.release(ptr)
declare ptr @llvm.objc.autorelease(ptr)
declare ptr @llvm.objc.autoreleaseReturnValue(ptr)
declare ptr @llvm.objc.retainedObject(ptr)
declare void @llvm.objc.clang.arc.use(...)

define void @marks(ptr %x) {
  %cast = call ptr @llvm.objc.retainedObject(ptr %x)
  %a = notail call ptr @llvm.objc.retain(ptr %cast)
  %b = tail call ptr @llvm.objc.autorelease(ptr %x)
  call void (...) @llvm.objc.clang.arc.use(ptr %x)
  ret void
}

define ptr @only_where_it_dominates(ptr %x, ptr %y, i1 %c) {
entry:
  br i1 %c, label %then, label %join
then:
  %held = call ptr @llvm.objc.retain(ptr %x)
  call void @use(ptr %x)
  br label %join
join:
  %one = phi ptr [ %x, %then ], [ %y, %entry ]
  %twin = phi ptr [ %x, %then ], [ %y, %entry ]
  call void @use(ptr %x)
  %given = call ptr @llvm.objc.autoreleaseReturnValue(ptr %one)
  ret ptr %twin
dead:
  %self = call ptr @llvm.objc.retain(ptr %self)
  ret ptr %x
}

define void @stack_block() {
  %block = alloca [4 x ptr]
  %copy = call ptr @llvm.objc.retain(ptr %block)
  store ptr null, ptr %block
  call void @llvm.objc.release(ptr %block)
  ret void
}
