target triple = "x86_64-pc-windows-msvc"

declare void @f()
declare i32 @__CxxFrameHandler3(...)
declare void @llvm.objc.release(ptr)

define void @g(ptr %x) personality ptr @__CxxFrameHandler3 {
entry:
  invoke void @f() to label %exit unwind label %clean
clean:
  %outer = cleanuppad within none []
  invoke void @f() [ "funclet"(token %outer) ] to label %leave unwind label %dispatch
dispatch:
  %switch = catchswitch within %outer [label %catch] unwind to caller
catch:
  %inner = catchpad within %switch [ptr null, i32 64, ptr null]
  catchret from %inner to label %leave
leave:
  cleanupret from %outer unwind to caller
exit:
  call void @llvm.objc.release(ptr %x)
  ret void
}
