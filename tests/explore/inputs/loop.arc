global @log

declare @size(borrowed ptr) -> i64 effects(reads)
declare @flush()
declare @draw(borrowed ptr)

; The inner pair is spare under the outer one, which only the rare path needs.
function @total(%list, %count: i64) -> i64 {
    retain %list
    jump loop(0, 0)
loop(%i: i64, %sum: i64):
    retain %list
    %n = call @size(%list)
    release %list
    %more = add %sum, %n
    %next = add %i, 1
    %again = lt %next, %count
    branch %again, loop(%next, %more), check
check:
    %big = lt 1000, %more
    branch %big, rare, done
rare:
    call @flush()
    call @draw(%list)
    jump done
done:
    release %list
    return %more
}
