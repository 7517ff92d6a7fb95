@g = global ptr null

declare void @anything()
declare ptr @get()
declare void @pass(ptr)
declare void @look(ptr) nounwind willreturn memory(read)
declare ptr @objc_msgSend(ptr, ptr, ...)
declare i32 @__gxx_personality_v0(...)

declare ptr @llvm.objc.retain(ptr)
declare void @llvm.objc.release(ptr)
declare ptr @llvm.objc.autorelease(ptr)
declare ptr @llvm.objc.autoreleaseReturnValue(ptr)
declare ptr @llvm.objc.retainAutoreleasedReturnValue(ptr)
declare ptr @llvm.objc.unsafeClaimAutoreleasedReturnValue(ptr)
declare void @llvm.objc.clang.arc.use(...)
declare void @llvm.objc.clang.arc.noop.use(...)

!0 = !{}
