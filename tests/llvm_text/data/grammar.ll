; Every kind of entity, instruction and terminator.
source_filename = "a ; { b"
target datalayout = "e-m:e-i64:64-n8:16:32:64-S128"
module asm "# }"

%pair = type { i8, %inner }
%inner = type <{ i8, [3 x ptr] }>
%"no body" = type opaque

$shared = comdat any

@0 = private constant [4 x i8] c"}\22;\00", align 1
@table = global [2 x ptr] [ptr blockaddress(@jumps, %1), ptr null], section "t", !note !0
@local = thread_local(initialexec) global { i32, ptr } { i32 1, ptr @0 }
@other = alias i32 (i32, ptr), ptr @"quoted \22name"

declare i32 @personality(...)
declare !note !0 void @sink(...)

define i32 @"quoted \22name"(i32, ptr %"a b") {
  add nuw i32 %0, 1
  %"3" = freeze i32 %2
  switch i32 %"3", label %3 [ i32 0, label %"x y" i32 u0x1, label %"x y" ]
  ret i32 -1
"x y":
  %r = phi i32 [ %2, %1 ], [ %2, %1 ], !note !{}
  ret i32 %r
}

define linkonce_odr fastcc { i32, i1 } @shared(ptr %p, <2 x i32> %v, double %d) comdat prefix { i8 } { i8 1 } {
  %slot = alloca %pair, i32 2, align 8
  %field = getelementptr inbounds %pair, ptr %slot, i64 1, i32 1, i32 1, i64 2
  %same = getelementptr %pair, ptr %p, i64 0, i32 0
  %lanes = getelementptr i8, ptr %p, <2 x i32> %v
  %mask = icmp ult <2 x i32> %v, <i32 1, i32 2>
  %pick = select <2 x i1> %mask, <2 x i32> %v, <2 x i32> zeroinitializer
  %wide = shufflevector <2 x i32> %pick, <2 x i32> poison, <4 x i32> zeroinitializer
  %one = extractelement <4 x i32> %wide, i32 0
  %back = insertelement <2 x i32> %v, i32 %one, i32 1
  %neg = fneg fast double %d
  %sum = fadd reassoc nsz double %neg, 1.5e+00
  %exact = fmul double %sum, 0x3FF0000000000000
  %less = fcmp nnan olt double %exact, -0.0
  %far = addrspacecast ptr %p to ptr addrspace(1)
  %byte = load i8, ptr addrspace(1) %far
  %old = atomicrmw volatile xchg ptr %p, i32 1 syncscope("one") acq_rel, align 4
  %swap = cmpxchg weak ptr %p, i32 %old, i32 2 seq_cst monotonic, align 4
  %got = extractvalue { i32, i1 } %swap, 0
  %new = insertvalue { i32, i1 } %swap, i1 %less, 1
  fence release
  %next = va_arg ptr %p, ptr
  store i64 ptrtoint (ptr getelementptr (i8, ptr @table, i64 8) to i64), ptr getelementptr ([2 x ptr], ptr @table, i64 0, i64 0)
  ret { i32, i1 } %new
}

define void @jumps(ptr %to) {
  indirectbr ptr %to, [label %1, label %asm]
1:
  unreachable
asm:
  callbr void asm sideeffect "jmp ${0:l}", "!i"() to label %done [label %1]
done:
  call void (...) @sink(ptr byval(%pair) align 8 %to) [ "deopt"(i32 1, ptr %to) ]
  %r = call i32 @other(i32 0, ptr null)
  call void %to()
  ret void
dead:
  %self = getelementptr i8, ptr %self, i64 0
  br label %dead
}

define void @unwinds() personality ptr @personality {
  invoke void (...) @sink() to label %fine unwind label %pad
fine:
  ret void
pad:
  %e = landingpad { ptr, i32 } cleanup catch ptr @0 filter [0 x ptr] zeroinitializer
  resume { ptr, i32 } %e
}

!named = !{!0}
!0 = distinct !{!0, !"}", i32 1}
