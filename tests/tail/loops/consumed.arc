declare @alloc() -> owned ptr effects()
declare @print(i64) effects(traps)
declare @work()

; Nothing states it, but the function consumes its argument and gives its result.
function @last(%list) -> ptr {
    %slot = offset %list, 8
    %next = load %slot
    %end = eq %next, null
    branch %end, here, more
here:
    return %list
more:
    retain %next
    %found = call @last(%next)
    release %list
    return %found
}

function @main() {
    %list = call @list(12)
    %last = call @last(%list)
    %value: i64 = load %last
    call @print(%value)
    release %last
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
