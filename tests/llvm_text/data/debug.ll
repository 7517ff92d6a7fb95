$sum = comdat any

define linkonce_odr hidden i32 @sum(ptr %list, i32 %n) comdat !dbg !3 {
entry:
    #dbg_value(ptr %list, !6, !DIExpression(), !8)
  %held = call ptr @llvm.objc.retain(ptr %list), !dbg !8
  %done = icmp eq i32 %n, 0, !dbg !8
  br i1 %done, label %exit, label %step, !dbg !8

step:
    #dbg_value(!DIArgList(ptr %held), !6, !DIExpression(DW_OP_LLVM_arg, 0), !9)
  %less = sub i32 %n, 1, !dbg !9
  %rest = call i32 @sum(ptr %held, i32 %less), !dbg !9
    #dbg_value(i32 %rest, !6, !DIExpression(), !9)
  %total = add nsw i32 %rest, %n, !dbg !9
  ret i32 %total, !dbg !9

exit:
  ret i32 0, !dbg !8
}

define i32 @caller(ptr %list) {
  %1 = call i32 @helper(ptr %list)
  ret i32 %1
}

; Function Attrs: nounwind
define internal i32 @helper(ptr "arcsat-owned" %list) nounwind {
  %1 = call i32 @sum(ptr %list, i32 3)
  ret i32 %1
}

declare ptr @llvm.objc.retain(ptr)

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_ObjC, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "sum.m", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "sum", linkageName: "sum", file: !1, line: 1, type: !4, spFlags: DISPFlagDefinition, unit: !0, retainedNodes: !5)
!4 = !DISubroutineType(types: !{})
!5 = !{!6}
!6 = !DILocalVariable(name: "list", scope: !3, file: !1, line: 1)
!7 = distinct !DILexicalBlock(scope: !3, file: !1, line: 2)
!8 = !DILocation(line: 1, column: 5, scope: !3)
!9 = !DILocation(line: 3, column: 12, scope: !7)
