@label = global ptr blockaddress(@f, %7)

declare ptr @objc_retain(ptr)
declare void @objc_release(ptr)

define ptr @f(ptr %0, i32 %1) {
  %3 = call ptr @objc_retain(ptr %0) ; goes with its line
  switch i32 %1, label %4 [
    i32 0, label %7
    i32 1, label %7
  ]

4:                                                ; preds = %2
  %5   =   load ptr, ptr %3 ; stays
  %6 = call ptr @objc_retain(ptr %5)
  br label %7

7:                                                ; preds = %4, %2, %2
  %8 = phi ptr [ %6, %4 ], [ %3, %2 ], [ %3, %2 ]
  call void @objc_release(ptr %3), !clang.imprecise_release !{}
  call void @objc_release(ptr %8)
  ret ptr %8
  uselistorder ptr %8, { 1, 0 }
}
