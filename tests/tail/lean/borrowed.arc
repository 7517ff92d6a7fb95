declare @alloc() -> owned ptr effects()
declare @print(i64) effects(traps)
declare @work()

; This runtime cannot count null, so the loop tests what it holds.
function @count(%box: borrowed ptr, %n: i64) -> i64 {
    %value: i64 = load %box
    branch %n, more, exit
exit:
    return %value
more:
    %new = call @alloc()
    store %new, %n
    %less = sub %n, 1
    %rest = call @count(%new, %less)
    release %new
    %sum = add %rest, %value
    return %sum
}

function @main() {
    %list = call @list(1)
    %sum = call @count(%list, 12)
    call @print(%sum)
    release %list
    return
}

function @list(%count: i64) -> owned ptr {
    jump loop(%count, null)
loop(%i: i64, %rest):
    %cell = call @alloc()
    store %cell, %i
    %next = offset %cell, 8
    store %next, %rest
    %less = sub %i, 1
    branch %less, loop(%less, %cell), done
done:
    return %cell
}
