target datalayout = "e-m:e-i64:64-n8:16:32:64-S128"

%pair = type { i8, i32 }

declare ptr @llvm.frameaddress.p0(i32)
declare void @walk(ptr)
declare ptr @follow(ptr)
declare ptr @llvm.objc.retainAutoreleasedReturnValue(ptr)
declare void @llvm.objc.release(ptr)

; The factors meet in another order, so the loop may not promise `nsw`.
define i16 @power(i16 %base, i32 %n) {
start:
  %last = icmp eq i32 %n, 0
  br i1 %last, label %done, label %more
more:
  %m = sub i32 %n, 1
  %rest = call i16 @power(i16 %base, i32 %m)
  %product = mul nsw i16 %base, %rest
  br label %done
done:
  %result = phi i16 [ 0, %start ], [ %product, %more ]
  ret i16 %result
}

define i32 @digits(i32 %n) {
start:
  %last = icmp eq i32 %n, 0
  br i1 %last, label %done, label %more
more:
  %m = lshr i32 %n, 1
  %rest = call i32 @digits(i32 %m)
  %room = shl nuw i32 %rest, 4
  %bit = and i32 %n, 1
  %all = add i32 %room, %bit
  ret i32 %all
done:
  ret i32 0
}

; The load must see this round's copy, and both copies must be read before either is written.
define i8 @swap(ptr byval(%pair) readonly %a, ptr byval(%pair) %b, i1 %last) {
start:
  br i1 %last, label %done, label %more
more:
  %rest = call i8 @swap(ptr byval(%pair) %b, ptr byval(%pair) %a, i1 true)
  %own = load i8, ptr %a
  %sum = add i8 %rest, %own
  ret i8 %sum
done:
  ret i8 0
}

; The first load shows that the second cannot trap.
define i32 @reread(ptr %p, i32 %n) memory(read) {
start:
  %last = icmp eq i32 %n, 0
  br i1 %last, label %done, label %more
more:
  %first = load i32, ptr %p
  %rest = call i32 @reread(ptr %p, i32 %first)
  %second = load i32, ptr %p
  %sum = add i32 %rest, %second
  ret i32 %sum
done:
  ret i32 0
}

define void @chase(ptr %node) {
start:
  %last = icmp eq ptr %node, null
  br i1 %last, label %done, label %more
more:
  %got = call ptr @follow(ptr %node)
  %next = call ptr @llvm.objc.retainAutoreleasedReturnValue(ptr %got)
  call void @chase(ptr %next)
  call void @llvm.objc.release(ptr %next), !clang.imprecise_release !0
  br label %done
done:
  ret void
}

define void @backtrace() {
  %frame = call ptr @llvm.frameaddress.p0(i32 0)
  call void @walk(ptr %frame)
  ret void
}

!0 = !{}

define i32 @profiled(i32 %n) !prof !90 {
  %done = icmp eq i32 %n, 0
  br i1 %done, label %base, label %step, !prof !91
base:
  ret i32 -64
step:
  %m = sub i32 %n, 1
  %rest = call i32 @profiled(i32 %m)
  %half = lshr exact i32 %rest, 1
  ret i32 %half
}

!90 = !{!"function_entry_count", i64 1000}
!91 = !{!"branch_weights", i32 100, i32 900}
