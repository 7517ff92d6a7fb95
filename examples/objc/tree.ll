; ModuleID = '<stdin>'
source_filename = "tree.m"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

%struct._objc_cache = type opaque
%struct._class_t = type { ptr, ptr, ptr, ptr, ptr }
%struct._class_ro_t = type { i32, i32, i32, ptr, ptr, ptr, ptr, ptr, ptr, ptr }
%struct._objc_method = type { ptr, ptr, ptr }
%struct._ivar_t = type { ptr, ptr, ptr, i32, i32 }

@_objc_empty_cache = external global %struct._objc_cache
@"OBJC_METACLASS_$_NSObject" = external global %struct._class_t
@OBJC_CLASS_NAME_ = private unnamed_addr constant [5 x i8] c"Tree\00", align 1
@"_OBJC_METACLASS_RO_$_Tree" = private global %struct._class_ro_t { i32 389, i32 40, i32 40, ptr null, ptr @OBJC_CLASS_NAME_, ptr null, ptr null, ptr null, ptr null, ptr null }, align 8
@"OBJC_METACLASS_$_Tree" = dso_local global %struct._class_t { ptr @"OBJC_METACLASS_$_NSObject", ptr @"OBJC_METACLASS_$_NSObject", ptr @_objc_empty_cache, ptr null, ptr @"_OBJC_METACLASS_RO_$_Tree" }, align 8
@"OBJC_CLASS_$_NSObject" = external global %struct._class_t
@OBJC_CLASS_NAME_.1 = private unnamed_addr constant [2 x i8] c"\02\00", align 1
@OBJC_METH_VAR_NAME_ = private unnamed_addr constant [14 x i8] c".cxx_destruct\00", align 1
@OBJC_METH_VAR_TYPE_ = private unnamed_addr constant [8 x i8] c"v16@0:8\00", align 1
@"_OBJC_$_INSTANCE_METHODS_Tree" = private global { i32, i32, [1 x %struct._objc_method] } { i32 24, i32 1, [1 x %struct._objc_method] [%struct._objc_method { ptr @OBJC_METH_VAR_NAME_, ptr @OBJC_METH_VAR_TYPE_, ptr @"\01-[Tree .cxx_destruct]" }] }, align 8
@"OBJC_IVAR_$_Tree.left" = constant i64 8, align 8
@OBJC_METH_VAR_NAME_.2 = private unnamed_addr constant [5 x i8] c"left\00", align 1
@OBJC_METH_VAR_TYPE_.3 = private unnamed_addr constant [8 x i8] c"@\22Tree\22\00", align 1
@"OBJC_IVAR_$_Tree.right" = constant i64 16, align 8
@OBJC_METH_VAR_NAME_.4 = private unnamed_addr constant [6 x i8] c"right\00", align 1
@"OBJC_IVAR_$_Tree.key" = constant i64 24, align 8
@OBJC_METH_VAR_NAME_.5 = private unnamed_addr constant [4 x i8] c"key\00", align 1
@OBJC_METH_VAR_TYPE_.6 = private unnamed_addr constant [2 x i8] c"q\00", align 1
@"_OBJC_$_INSTANCE_VARIABLES_Tree" = private global { i32, i32, [3 x %struct._ivar_t] } { i32 32, i32 3, [3 x %struct._ivar_t] [%struct._ivar_t { ptr @"OBJC_IVAR_$_Tree.left", ptr @OBJC_METH_VAR_NAME_.2, ptr @OBJC_METH_VAR_TYPE_.3, i32 3, i32 8 }, %struct._ivar_t { ptr @"OBJC_IVAR_$_Tree.right", ptr @OBJC_METH_VAR_NAME_.4, ptr @OBJC_METH_VAR_TYPE_.3, i32 3, i32 8 }, %struct._ivar_t { ptr @"OBJC_IVAR_$_Tree.key", ptr @OBJC_METH_VAR_NAME_.5, ptr @OBJC_METH_VAR_TYPE_.6, i32 3, i32 8 }] }, align 8
@"_OBJC_CLASS_RO_$_Tree" = private global %struct._class_ro_t { i32 388, i32 8, i32 32, ptr @OBJC_CLASS_NAME_.1, ptr @OBJC_CLASS_NAME_, ptr @"_OBJC_$_INSTANCE_METHODS_Tree", ptr null, ptr @"_OBJC_$_INSTANCE_VARIABLES_Tree", ptr null, ptr null }, align 8
@"OBJC_CLASS_$_Tree" = dso_local global %struct._class_t { ptr @"OBJC_METACLASS_$_Tree", ptr @"OBJC_CLASS_$_NSObject", ptr @_objc_empty_cache, ptr null, ptr @"_OBJC_CLASS_RO_$_Tree" }, align 8
@"OBJC_CLASSLIST_REFERENCES_$_" = private global ptr @"OBJC_CLASS_$_Tree", section "objc_classrefs", align 8
@OBJC_METH_VAR_NAME_.7 = private unnamed_addr constant [4 x i8] c"new\00", align 1
@OBJC_SELECTOR_REFERENCES_ = private externally_initialized global ptr @OBJC_METH_VAR_NAME_.7, section "objc_selrefs", align 8
@.str = private unnamed_addr constant [38 x i8] c"height %ld, smallest %ld, has 42: %d\0A\00", align 1
@"OBJC_LABEL_CLASS_$" = private global [1 x ptr] [ptr @"OBJC_CLASS_$_Tree"], section "objc_classlist", align 8
@llvm.compiler.used = appending global [15 x ptr] [ptr @OBJC_CLASS_NAME_, ptr @OBJC_CLASS_NAME_.1, ptr @OBJC_METH_VAR_NAME_, ptr @OBJC_METH_VAR_TYPE_, ptr @"_OBJC_$_INSTANCE_METHODS_Tree", ptr @OBJC_METH_VAR_NAME_.2, ptr @OBJC_METH_VAR_TYPE_.3, ptr @OBJC_METH_VAR_NAME_.4, ptr @OBJC_METH_VAR_NAME_.5, ptr @OBJC_METH_VAR_TYPE_.6, ptr @"_OBJC_$_INSTANCE_VARIABLES_Tree", ptr @"OBJC_CLASSLIST_REFERENCES_$_", ptr @OBJC_METH_VAR_NAME_.7, ptr @OBJC_SELECTOR_REFERENCES_, ptr @"OBJC_LABEL_CLASS_$"], section "llvm.metadata"

; Function Attrs: nounwind uwtable
define internal void @"\01-[Tree .cxx_destruct]"(ptr noundef %self, ptr noundef %_cmd) #0 {
entry:
  %add.ptr = getelementptr inbounds i8, ptr %self, i64 16
  call void @llvm.objc.storeStrong(ptr %add.ptr, ptr null) #1
  %add.ptr1 = getelementptr inbounds i8, ptr %self, i64 8
  call void @llvm.objc.storeStrong(ptr %add.ptr1, ptr null) #1
  ret void
}

; Function Attrs: nounwind
declare void @llvm.objc.storeStrong(ptr, ptr) #1

; Function Attrs: nounwind uwtable
define dso_local zeroext i1 @contains(ptr noundef %tree, i64 noundef %key) #0 {
entry:
  %0 = call ptr @llvm.objc.retain(ptr %tree) #1
  br label %while.cond

while.cond:                                       ; preds = %cond.end, %entry
  %tree.addr.0 = phi ptr [ %tree, %entry ], [ %cond, %cond.end ]
  %tobool = icmp ne ptr %tree.addr.0, null
  br i1 %tobool, label %land.rhs, label %while.end

land.rhs:                                         ; preds = %while.cond
  %add.ptr = getelementptr inbounds i8, ptr %tree.addr.0, i64 24
  %1 = load i64, ptr %add.ptr, align 8, !tbaa !14
  %cmp = icmp ne i64 %1, %key
  br i1 %cmp, label %while.body, label %while.end

while.body:                                       ; preds = %land.rhs
  %add.ptr1 = getelementptr inbounds i8, ptr %tree.addr.0, i64 24
  %2 = load i64, ptr %add.ptr1, align 8, !tbaa !14
  %cmp2 = icmp slt i64 %key, %2
  br i1 %cmp2, label %cond.true, label %cond.false

cond.true:                                        ; preds = %while.body
  %add.ptr3 = getelementptr inbounds i8, ptr %tree.addr.0, i64 8
  %3 = load ptr, ptr %add.ptr3, align 8, !tbaa !16
  br label %cond.end

cond.false:                                       ; preds = %while.body
  %add.ptr4 = getelementptr inbounds i8, ptr %tree.addr.0, i64 16
  %4 = load ptr, ptr %add.ptr4, align 8, !tbaa !16
  br label %cond.end

cond.end:                                         ; preds = %cond.false, %cond.true
  %cond = phi ptr [ %3, %cond.true ], [ %4, %cond.false ]
  %5 = call ptr @llvm.objc.retain(ptr %cond) #1
  call void @llvm.objc.release(ptr %tree.addr.0) #1, !clang.imprecise_release !17
  br label %while.cond, !llvm.loop !18

while.end:                                        ; preds = %while.cond, %land.rhs
  call void @llvm.objc.release(ptr %tree.addr.0) #1, !clang.imprecise_release !17
  ret i1 %tobool
}

; Function Attrs: nounwind
declare ptr @llvm.objc.retain(ptr returned) #1

; Function Attrs: nounwind
declare void @llvm.objc.release(ptr) #1

; Function Attrs: nounwind uwtable
define dso_local i64 @smallest(ptr noundef %tree) #0 {
entry:
  %0 = call ptr @llvm.objc.retain(ptr %tree) #1
  br label %while.cond

while.cond:                                       ; preds = %while.body, %entry
  %tree.addr.0 = phi ptr [ %tree, %entry ], [ %1, %while.body ]
  %add.ptr = getelementptr inbounds i8, ptr %tree.addr.0, i64 8
  %1 = load ptr, ptr %add.ptr, align 8, !tbaa !16
  %tobool = icmp ne ptr %1, null
  br i1 %tobool, label %while.body, label %while.end

while.body:                                       ; preds = %while.cond
  %2 = call ptr @llvm.objc.retain(ptr %1) #1
  call void @llvm.objc.release(ptr %tree.addr.0) #1, !clang.imprecise_release !17
  br label %while.cond, !llvm.loop !20

while.end:                                        ; preds = %while.cond
  %add.ptr2 = getelementptr inbounds i8, ptr %tree.addr.0, i64 24
  %3 = load i64, ptr %add.ptr2, align 8, !tbaa !14
  call void @llvm.objc.release(ptr %tree.addr.0) #1, !clang.imprecise_release !17
  ret i64 %3
}

; Function Attrs: nounwind uwtable
define dso_local i64 @height(ptr noundef %tree) #0 {
entry:
  %0 = call ptr @llvm.objc.retain(ptr %tree) #1
  %tobool = icmp ne ptr %tree, null
  br i1 %tobool, label %if.end, label %cleanup

if.end:                                           ; preds = %entry
  %add.ptr = getelementptr inbounds i8, ptr %tree, i64 8
  %1 = load ptr, ptr %add.ptr, align 8, !tbaa !16
  %call = call i64 @height(ptr noundef %1), !clang.arc.no_objc_arc_exceptions !17
  %add.ptr1 = getelementptr inbounds i8, ptr %tree, i64 16
  %2 = load ptr, ptr %add.ptr1, align 8, !tbaa !16
  %call2 = call i64 @height(ptr noundef %2), !clang.arc.no_objc_arc_exceptions !17
  %cmp = icmp sgt i64 %call, %call2
  %call.call2 = select i1 %cmp, i64 %call, i64 %call2
  %add = add nsw i64 1, %call.call2
  br label %cleanup

cleanup:                                          ; preds = %entry, %if.end
  %retval.0 = phi i64 [ %add, %if.end ], [ 0, %entry ]
  call void @llvm.objc.release(ptr %tree) #1, !clang.imprecise_release !17
  ret i64 %retval.0
}

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)
declare void @llvm.lifetime.start.p0(ptr captures(none)) #2

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)
declare void @llvm.lifetime.end.p0(ptr captures(none)) #2

; Function Attrs: nounwind uwtable
define dso_local void @attach(ptr noundef %tree, ptr noundef %leaf) #0 {
entry:
  %0 = call ptr @llvm.objc.retain(ptr %tree) #1
  %1 = call ptr @llvm.objc.retain(ptr %leaf) #1
  br label %for.cond

for.cond:                                         ; preds = %cleanup, %entry
  %tree.addr.0 = phi ptr [ %tree, %entry ], [ %tree.addr.1, %cleanup ]
  %add.ptr = getelementptr inbounds i8, ptr %leaf, i64 24
  %2 = load i64, ptr %add.ptr, align 8, !tbaa !14
  %add.ptr1 = getelementptr inbounds i8, ptr %tree.addr.0, i64 24
  %3 = load i64, ptr %add.ptr1, align 8, !tbaa !14
  %cmp = icmp slt i64 %2, %3
  br i1 %cmp, label %cond.true, label %cond.false

cond.true:                                        ; preds = %for.cond
  %add.ptr2 = getelementptr inbounds i8, ptr %tree.addr.0, i64 8
  %4 = load ptr, ptr %add.ptr2, align 8, !tbaa !16
  br label %cond.end

cond.false:                                       ; preds = %for.cond
  %add.ptr3 = getelementptr inbounds i8, ptr %tree.addr.0, i64 16
  %5 = load ptr, ptr %add.ptr3, align 8, !tbaa !16
  br label %cond.end

cond.end:                                         ; preds = %cond.false, %cond.true
  %cond = phi ptr [ %4, %cond.true ], [ %5, %cond.false ]
  %6 = call ptr @llvm.objc.retain(ptr %cond) #1
  %tobool = icmp ne ptr %cond, null
  br i1 %tobool, label %if.end, label %cleanup

if.end:                                           ; preds = %cond.end
  %7 = call ptr @llvm.objc.retain(ptr %cond) #1
  call void @llvm.objc.release(ptr %tree.addr.0) #1, !clang.imprecise_release !17
  br label %cleanup

cleanup:                                          ; preds = %cond.end, %if.end
  %tree.addr.1 = phi ptr [ %cond, %if.end ], [ %tree.addr.0, %cond.end ]
  %cleanup.dest.slot.0 = phi i32 [ 0, %if.end ], [ 2, %cond.end ]
  call void @llvm.objc.release(ptr %cond) #1, !clang.imprecise_release !17
  switch i32 %cleanup.dest.slot.0, label %unreachable [
    i32 0, label %for.cond
    i32 2, label %for.end
  ]

for.end:                                          ; preds = %cleanup
  %8 = load i64, ptr %add.ptr, align 8, !tbaa !14
  %add.ptr6 = getelementptr inbounds i8, ptr %tree.addr.1, i64 24
  %9 = load i64, ptr %add.ptr6, align 8, !tbaa !14
  %cmp7 = icmp slt i64 %8, %9
  br i1 %cmp7, label %if.then8, label %if.else

if.then8:                                         ; preds = %for.end
  %add.ptr9 = getelementptr inbounds i8, ptr %tree.addr.1, i64 8
  %10 = call ptr @llvm.objc.retain(ptr %leaf) #1
  %11 = load ptr, ptr %add.ptr9, align 8, !tbaa !16
  store ptr %leaf, ptr %add.ptr9, align 8, !tbaa !16
  call void @llvm.objc.release(ptr %11) #1
  br label %if.end11

if.else:                                          ; preds = %for.end
  %add.ptr10 = getelementptr inbounds i8, ptr %tree.addr.1, i64 16
  %12 = call ptr @llvm.objc.retain(ptr %leaf) #1
  %13 = load ptr, ptr %add.ptr10, align 8, !tbaa !16
  store ptr %leaf, ptr %add.ptr10, align 8, !tbaa !16
  call void @llvm.objc.release(ptr %13) #1
  br label %if.end11

if.end11:                                         ; preds = %if.else, %if.then8
  call void @llvm.objc.release(ptr %leaf) #1, !clang.imprecise_release !17
  call void @llvm.objc.release(ptr %tree.addr.1) #1, !clang.imprecise_release !17
  ret void

unreachable:                                      ; preds = %cleanup
  unreachable
}

; Function Attrs: nounwind uwtable
define dso_local i32 @main() #0 {
entry:
  %0 = load ptr, ptr @"OBJC_CLASSLIST_REFERENCES_$_", align 8
  %1 = load ptr, ptr @OBJC_SELECTOR_REFERENCES_, align 8, !invariant.load !17
  %call = call ptr @objc_msgSend(ptr noundef %0, ptr noundef %1), !clang.arc.no_objc_arc_exceptions !17
  %add.ptr = getelementptr inbounds i8, ptr %call, i64 24
  store i64 500, ptr %add.ptr, align 8, !tbaa !14
  br label %for.cond

for.cond:                                         ; preds = %for.body, %entry
  %i.0 = phi i64 [ 1, %entry ], [ %inc, %for.body ]
  %cmp = icmp slt i64 %i.0, 1000
  br i1 %cmp, label %for.body, label %for.end

for.body:                                         ; preds = %for.cond
  %2 = load ptr, ptr @"OBJC_CLASSLIST_REFERENCES_$_", align 8
  %call1 = call ptr @objc_msgSend(ptr noundef %2, ptr noundef %1), !clang.arc.no_objc_arc_exceptions !17
  %mul = mul nsw i64 %i.0, 617
  %rem = srem i64 %mul, 1009
  %add.ptr2 = getelementptr inbounds i8, ptr %call1, i64 24
  store i64 %rem, ptr %add.ptr2, align 8, !tbaa !14
  call void @attach(ptr noundef %call, ptr noundef %call1), !clang.arc.no_objc_arc_exceptions !17
  call void @llvm.objc.release(ptr %call1) #1, !clang.imprecise_release !17
  %inc = add nsw i64 %i.0, 1
  br label %for.cond, !llvm.loop !21

for.end:                                          ; preds = %for.cond
  %call3 = call i64 @height(ptr noundef %call), !clang.arc.no_objc_arc_exceptions !17
  %call4 = call i64 @smallest(ptr noundef %call), !clang.arc.no_objc_arc_exceptions !17
  %call5 = call zeroext i1 @contains(ptr noundef %call, i64 noundef 42), !clang.arc.no_objc_arc_exceptions !17
  %conv = zext i1 %call5 to i32
  %call6 = call i32 (ptr, ...) @printf(ptr noundef @.str, i64 noundef %call3, i64 noundef %call4, i32 noundef %conv), !clang.arc.no_objc_arc_exceptions !17
  call void @llvm.objc.release(ptr %call) #1, !clang.imprecise_release !17
  ret i32 0
}

; Function Attrs: nonlazybind
declare ptr @objc_msgSend(ptr, ptr, ...) #3

declare i32 @printf(ptr noundef, ...) #4

attributes #0 = { nounwind uwtable "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #1 = { nounwind }
attributes #2 = { nocallback nofree nosync nounwind willreturn memory(argmem: readwrite) }
attributes #3 = { nonlazybind }
attributes #4 = { "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }

!llvm.module.flags = !{!0, !1, !2, !3, !4, !5, !6, !7, !8, !9}
!llvm.errno.tbaa = !{!10}

!0 = !{i32 1, !"Objective-C Version", i32 2}
!1 = !{i32 1, !"Objective-C Image Info Version", i32 0}
!2 = !{i32 1, !"Objective-C Image Info Section", !"objc_imageinfo"}
!3 = !{i32 1, !"Objective-C Garbage Collection", i8 0}
!4 = !{i32 1, !"Objective-C Class Properties", i32 64}
!5 = !{i32 1, !"Objective-C Enforce ClassRO Pointer Signing", i8 0}
!6 = !{i32 1, !"wchar_size", i32 4}
!7 = !{i32 8, !"PIC Level", i32 2}
!8 = !{i32 7, !"PIE Level", i32 2}
!9 = !{i32 7, !"uwtable", i32 2}
!10 = !{!11, !11, i64 0}
!11 = !{!"int", !12, i64 0}
!12 = !{!"omnipotent char", !13, i64 0}
!13 = !{!"Simple C/C++ TBAA"}
!14 = !{!15, !15, i64 0}
!15 = !{!"long", !12, i64 0}
!16 = !{!12, !12, i64 0}
!17 = !{}
!18 = distinct !{!18, !19}
!19 = !{!"llvm.loop.mustprogress"}
!20 = distinct !{!20, !19}
!21 = distinct !{!21, !19}
