; arcsat opt double.ll --runtime runtime.toml --rules retain_n.rules

declare void @my_retain(ptr)
declare void @my_release(ptr)
declare i64 @my_length(ptr)
declare ptr @my_append(ptr, ptr)

; The description says that my_length releases nothing, so the pair goes.
define i64 @size(ptr %list) {
  call void @my_retain(ptr %list)
  %length = call i64 @my_length(ptr %list)
  call void @my_release(ptr %list)
  ret i64 %length
}

; my_append consumes both arguments, so both references stay, taken by one call.
define ptr @double(ptr %list) {
  call void @my_retain(ptr %list)
  call void @my_retain(ptr %list)
  %both = call ptr @my_append(ptr %list, ptr %list)
  ret ptr %both
}
