declare ptr @llvm.objc.retain(ptr)
declare void @llvm.objc.release(ptr)
declare i32 @__objc_personality_v0(...)
declare void @check(ptr) memory(read) nofree nosync
declare void @save()
declare void @report(ptr)

define void @"\01-[Store commit:]"(ptr %item, ptr %log) personality ptr @__objc_personality_v0 !dbg !3 {
entry:
  %held = call ptr @llvm.objc.retain(ptr %item), !dbg !4
  %also = call ptr @llvm.objc.retain(ptr %log), !dbg !4
  invoke void @check(ptr %held) to label %valid unwind label %failed, !dbg !5

valid:
  call void @llvm.objc.release(ptr %item), !dbg !6, !clang.imprecise_release !{}
  invoke void @save() to label %done unwind label %cleanup, !dbg !6

done:
  call void @report(ptr %log), !dbg !7
  call void @llvm.objc.release(ptr %log), !dbg !8, !clang.imprecise_release !{}
  ret void, !dbg !8

failed:
  %first = landingpad { ptr, i32 } cleanup
  call void @save(), !dbg !8
  call void @report(ptr %item), !dbg !8
  call void @llvm.objc.release(ptr %item), !dbg !8, !clang.imprecise_release !{}
  br label %unwind

cleanup:
  %second = landingpad { ptr, i32 } cleanup
  br label %unwind

unwind:
  %error = phi { ptr, i32 } [ %first, %failed ], [ %second, %cleanup ]
  call void @llvm.objc.release(ptr %log), !dbg !8, !clang.imprecise_release !{}
  resume { ptr, i32 } %error
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_ObjC, file: !1, emissionKind: LineTablesOnly)
!1 = !DIFile(filename: "model/Store.m", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "commit:", file: !1, line: 20, type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition, unit: !0)
!4 = !DILocation(line: 20, column: 1, scope: !3)
!5 = !DILocation(line: 21, column: 3, scope: !3)
!6 = !DILocation(line: 22, column: 3, scope: !3)
!7 = !DILocation(line: 23, column: 3, scope: !3)
!8 = !DILocation(line: 24, column: 1, scope: !3)
