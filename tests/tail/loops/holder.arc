declare @alloc() -> owned ptr effects()
declare @print(i64) effects(traps)
declare @work()

; The parameter is not retained, so the loop holds each later link, but not the first.
function @visit(%link) {
    %end = eq %link, null
    branch %end, exit, more
more:
    call @work()
    %slot = offset %link, 8
    %next = load %slot
    retain %next
    call @visit(%next)
    release %next
    jump exit
exit:
    return
}

; A pointer into an object needs that object up to the end.
function @scan(%owner, %field, %n: i64) {
    retain %owner
    %value: i64 = load %field
    call @print(%value)
    branch %n, more, exit
more:
    %less = sub %n, 1
    %own = offset %owner, 0
    call @scan(%owner, %own, %less)
    jump exit
exit:
    release %owner
    return
}

function @main() {
    %list = call @list(12)
    call @visit(%list)
    call @scan(%list, %list, 12)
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
