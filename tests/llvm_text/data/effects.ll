target datalayout = "e-i64:64"

@fixed = constant ptr null
@loaded = externally_initialized constant ptr null
@literal = global i64 0 #0
@maybe = extern_weak global i64
@holder = global ptr @taken

declare void @unknown(ptr)
declare void @reads(ptr) memory(read)
declare void @old_reads(ptr) readonly
declare void @writes_argument(ptr nocapture) nounwind willreturn memory(argmem: readwrite)
declare void @leaf(ptr) nofree nocallback nounwind
declare ptr @malloc(i64) #1
declare void @free(ptr) nounwind willreturn allockind("free") "alloc-family"="malloc"
declare i32 @setjmp(ptr) returns_twice
declare "arcsat-owned" ptr @stated(ptr "arcsat-borrowed", ptr "arcsat-owned")
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
declare ptr @llvm.frameaddress.p0(i32)
declare i32 @llvm.smax.i32(i32, i32)
declare ptr @llvm.objc.retain(ptr)
declare void @objc_release(ptr)
declare void @llvm.objc.clang.arc.use(...)

define internal void @taken() {
  ret void
}

define weak void @replaceable() "disable-tail-calls"="true" {
  ret void
}

define internal void @calls(ptr %p) {
  call void @unknown(ptr %p)
  call void @unknown(ptr %p) nounwind nosync
  call void @reads(ptr %p)
  call void @old_reads(ptr %p)
  call void @writes_argument(ptr %p)
  call void @leaf(ptr %p)
  %m = call ptr @malloc(i64 8)
  call void @free(ptr %m)
  %j = call i32 @setjmp(ptr %p)
  call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 8, i1 false)
  call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 8, i1 true)
  %f = call ptr @llvm.frameaddress.p0(i32 0)
  %max = call i32 @llvm.smax.i32(i32 %j, i32 255)
  call void asm "", ""() memory(none)
  call void @taken(i32 1)
  %r = call ptr @llvm.objc.retain(ptr %p)
  call void (...) @llvm.objc.clang.arc.use(ptr %r)
  call void @objc_release(ptr %r), !clang.imprecise_release !0
  call void @objc_release(ptr %r)
  call void @objc_release(ptr %r, ptr %r)
  ret void
}

define void @memory(ptr %p, ptr dereferenceable(16) align 8 %known, i32 %n) {
  %a = load ptr, ptr %p, !invariant.load !0
  %inside = getelementptr i8, ptr %known, i64 8
  %b = load i64, ptr %inside, align 8
  %outside = getelementptr i8, ptr %known, i64 12
  %c = load i64, ptr %outside, align 4
  %d = load i64, ptr @literal
  %e = load i64, ptr @maybe
  %f = load atomic i64, ptr %known monotonic, align 8
  %g = load atomic i64, ptr %known acquire, align 8
  store volatile i8 255, ptr %p
  %h = udiv i32 %n, -1
  %i = sdiv i32 %n, -1
  %j = urem i32 1, %n
  %zero = icmp eq ptr %p, null
  br i1 %zero, label %cold, label %hot, !prof !1
cold:
  ret void
hot:
  ret void
}

attributes #0 = { "objc_arc_inert" }
attributes #1 = { nofree nounwind willreturn allockind("alloc") memory(inaccessiblemem: readwrite) }

!0 = !{}
!1 = !{!"branch_weights", i32 1, i32 -1}
