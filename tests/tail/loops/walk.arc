declare @alloc() -> owned ptr effects()
declare @print(i64) effects(traps)
declare @work()

; Nothing here can release, so no counting is left.
function @length(%list) -> i64 {
    retain %list
    %end = eq %list, null
    branch %end, exit(0), more
more:
    %slot = offset %list, 8
    %next = load %slot
    %rest = call @length(%next)
    %sum = add %rest, 1
    jump exit(%sum)
exit(%result: i64):
    release %list
    return %result
}

; One retain and one release are left in each round.
function @visit(%list) {
    retain %list
    %end = eq %list, null
    branch %end, exit, more
more:
    call @work()
    %slot = offset %list, 8
    %next = load %slot
    retain %next
    call @visit(%next)
    release %next
    jump exit
exit:
    release %list
    return
}

function @main() {
    %list = call @list(12)
    %length = call @length(%list)
    call @print(%length)
    call @visit(%list)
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
