target triple = "arm64-apple-macosx13.0.0"

declare ptr @make()
declare i32 @__gxx_personality_v0(...)
declare ptr @llvm.objc.retainAutoreleasedReturnValue(ptr)
declare void @llvm.objc.clang.arc.noop.use(...)

define void @bundled() {
  %a = call ptr @make() [ "clang.arc.attachedcall"(ptr @llvm.objc.retainAutoreleasedReturnValue) ]
  call void (...) @llvm.objc.clang.arc.noop.use(ptr %a)
  %b = call ptr @make() [ "clang.arc.attachedcall"(ptr @llvm.objc.retainAutoreleasedReturnValue) ]
  call void (...) @llvm.objc.clang.arc.noop.use(ptr %b)
  %c = call ptr @make() [ "clang.arc.attachedcall"(ptr @llvm.objc.retainAutoreleasedReturnValue) ]
  call void (...) @llvm.objc.clang.arc.noop.use(ptr %c)
  ret void
}

define ptr @invoked(i1 %skip) personality ptr @__gxx_personality_v0 {
entry:
  br i1 %skip, label %join, label %try
try:
  %a = invoke ptr @make() [ "clang.arc.attachedcall"(ptr @llvm.objc.retainAutoreleasedReturnValue) ]
      to label %join unwind label %pad
join:
  %r = phi ptr [ null, %entry ], [ %a, %try ]
  ret ptr %r
pad:
  %e = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %e
}

define void @plain(ptr %p) {
  %a = call ptr @make()
  %a1 = call ptr @llvm.objc.retainAutoreleasedReturnValue(ptr %a)
  %b = call ptr @make()
  call void asm sideeffect "mov\09fp, fp", ""()
  %b1 = call ptr @llvm.objc.retainAutoreleasedReturnValue(ptr %b)
  %late = call ptr @make()
  store ptr %late, ptr %p
  %late1 = call ptr @llvm.objc.retainAutoreleasedReturnValue(ptr %late)
  ret void
}

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"clang.arc.retainAutoreleasedReturnValueMarker", !"mov\09fp, fp"}
