; Names that mean something in HTML, JavaScript or DOT.

declare @read(borrowed ptr) effects(reads)

function @"</script><img src=x onerror=alert(1)><!--"(%"<b>\22&amp;\5cN</b>") {
    retain %"<b>\22&amp;\5cN</b>"
    call @read(%"<b>\22&amp;\5cN</b>")
    release %"<b>\22&amp;\5cN</b>"
    return
}
