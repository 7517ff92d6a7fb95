declare @alloc() -> owned ptr effects()
declare @print(i64) effects(traps)
declare @work()

function @last(%list) -> ptr {
    retain %list
    %slot = offset %list, 8
    %next = load %slot
    %end = eq %next, null
    branch %end, here, more
here:
    retain %list
    jump exit(%list)
more:
    %found = call @last(%next)
    retain_rv %found
    jump exit(%found)
exit(%result):
    release %list
    autorelease_rv %result
    return %result
}

; The last round offers nothing, so the loop retains its result before it lets go of the link.
function @last_bare(%link) -> ptr {
    %slot = offset %link, 8
    %next = load %slot
    %end = eq %next, null
    branch %end, here, more
here:
    return %link
more:
    retain %next
    %found = call @last_bare(%next)
    retain_rv %found
    release %next
    autorelease_rv %found
    return %found
}

function @unused(%n: i64) -> ptr {
    branch %n, more, base
base:
    %new = call @alloc()
    autorelease_rv %new
    return %new
more:
    %less = sub %n, 1
    %result = call @unused(%less)
    claim_rv %result
    return null
}

function @main() {
    %pool = pool_push
    %list = call @list(12)
    %a = call @last(%list)
    %b = call @last_bare(%list)
    %c = call @unused(12)
    %first: i64 = load %a
    %second: i64 = load %b
    %sum = add %first, %second
    call @print(%sum)
    release %list
    pool_pop %pool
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
