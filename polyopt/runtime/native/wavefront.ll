; Grids of cells on the thread pool, where a cell follows the one before it on each ordered axis.
;
; With both axes ordered, threads draw cells from a ticket in anti-diagonal order and wait only for
; that cell's two predecessors. Those were drawn earlier by running threads, so there is no deadlock.
; With one axis ordered, each line along it is one iteration of a parallel loop; with neither, each
; cell is.

%Grid = type {
  ptr,       ; 0 void cell(closure, call, row, column)
  ptr,       ; 1 closure
  i64,       ; 2 rows
  i64,       ; 3 columns
  ptr,       ; 4 for each row, an i32 count of its finished cells
  [88 x i8],
  i64        ; 6 the ticket, on its own cache line: the row in the low half, the column in the high
}

; Returns whether the call has stopped.
define zeroext i1 @polyopt.wavefront(ptr %call, ptr %cell, ptr %closure, i64 %rows, i64 %columns,
                                     i1 zeroext %rows_ordered, i1 zeroext %columns_ordered,
                                     double %work) {
entry:
  %grid = alloca %Grid, align 128
  %narrow = call i64 @llvm.smin.i64(i64 %rows, i64 %columns)
  %empty = icmp sle i64 %narrow, 0
  br i1 %empty, label %done, label %describe
describe:
  store ptr %cell, ptr %grid
  %closure.at = getelementptr %Grid, ptr %grid, i32 0, i32 1
  store ptr %closure, ptr %closure.at
  %rows.at = getelementptr %Grid, ptr %grid, i32 0, i32 2
  store i64 %rows, ptr %rows.at
  %columns.at = getelementptr %Grid, ptr %grid, i32 0, i32 3
  store i64 %columns, ptr %columns.at
  %cells = mul i64 %rows, %columns
  %cells.at = getelementptr %Call, ptr %call, i32 0, i32 6
  atomicrmw add ptr %cells.at, i64 %cells monotonic
  ; The ticket and the number of cells need 31 bits for each axis.
  %wide = call i64 @llvm.smax.i64(i64 %rows, i64 %columns)
  %vast = icmp sgt i64 %wide, u0x7fffffff
  br i1 %vast, label %serial, label %choose
choose:
  %both = and i1 %rows_ordered, %columns_ordered
  br i1 %both, label %ordered, label %loop
loop:
  %body.1 = select i1 %columns_ordered, ptr @run_rows, ptr @run_cells
  %count.1 = select i1 %columns_ordered, i64 %rows, i64 %cells
  %body = select i1 %rows_ordered, ptr @run_columns, ptr %body.1
  %count = select i1 %rows_ordered, i64 %columns, i64 %count.1
  call i1 @polyopt.parallel(ptr %call, ptr %body, ptr %grid, i64 %count, double %work)
  br label %done
ordered:
  %cycles = call i64 @cycles(double %work)
  %team = call i64 @hire(ptr %call, i64 %narrow, i64 %cycles)
  %alone = icmp eq i64 %team, 1
  br i1 %alone, label %serial, label %prepare
prepare:
  %finished = call ptr @calloc(i64 %rows, i64 4)
  %refused = icmp eq ptr %finished, null
  br i1 %refused, label %give_up, label %shared
shared:
  %finished.at = getelementptr %Grid, ptr %grid, i32 0, i32 4
  store ptr %finished, ptr %finished.at
  %ticket.at = getelementptr %Grid, ptr %grid, i32 0, i32 6
  store i64 0, ptr %ticket.at
  call void @share(ptr %call, ptr @run_tickets, ptr %grid, i64 %team, i64 1, i64 %team)
  call void @free(ptr %finished)
  br label %done
give_up:
  store atomic ptr null, ptr @owner release, align 8
  br label %serial
serial:
  call void @run_rows(ptr %grid, ptr %call, i64 0, i64 %rows)
  br label %done
done:
  %stopped = call i1 @stopped(ptr %call)
  ret i1 %stopped
}

; Runs one cell unless the call has stopped, and returns whether it had.
define internal i1 @run_cell(ptr %grid, ptr %call, i64 %row, i64 %column) alwaysinline {
entry:
  %stopped = call i1 @poll(ptr %call)
  br i1 %stopped, label %done, label %run
run:
  %cell = load ptr, ptr %grid
  %closure.at = getelementptr %Grid, ptr %grid, i32 0, i32 1
  %closure = load ptr, ptr %closure.at
  call void %cell(ptr %closure, ptr %call, i64 %row, i64 %column)
  %finished.at = getelementptr %Call, ptr %call, i32 0, i32 5
  atomicrmw add ptr %finished.at, i64 1 monotonic
  br label %done
done:
  ret i1 %stopped
}

; Whole lines from %first up to %end, each of %length cells.
define internal void @run_lines(ptr %grid, ptr %call, i64 %first, i64 %end, i64 %length,
                                i1 %lines_are_rows) {
entry:
  br label %cell
cell:
  %line = phi i64 [%first, %entry], [%line.next, %step]
  %place = phi i64 [0, %entry], [%place.next, %step]
  %row = select i1 %lines_are_rows, i64 %line, i64 %place
  %column = select i1 %lines_are_rows, i64 %place, i64 %line
  %stopped = call i1 @run_cell(ptr %grid, ptr %call, i64 %row, i64 %column)
  br i1 %stopped, label %done, label %step
step:
  %following = add i64 %place, 1
  %wraps = icmp eq i64 %following, %length
  %place.next = select i1 %wraps, i64 0, i64 %following
  %carry = zext i1 %wraps to i64
  %line.next = add i64 %line, %carry
  %more = icmp slt i64 %line.next, %end
  br i1 %more, label %cell, label %done
done:
  ret void
}

define internal void @run_rows(ptr %grid, ptr %call, i64 %first, i64 %end) {
  %columns.at = getelementptr %Grid, ptr %grid, i32 0, i32 3
  %columns = load i64, ptr %columns.at
  call void @run_lines(ptr %grid, ptr %call, i64 %first, i64 %end, i64 %columns, i1 true)
  ret void
}

define internal void @run_columns(ptr %grid, ptr %call, i64 %first, i64 %end) {
  %rows.at = getelementptr %Grid, ptr %grid, i32 0, i32 2
  %rows = load i64, ptr %rows.at
  call void @run_lines(ptr %grid, ptr %call, i64 %first, i64 %end, i64 %rows, i1 false)
  ret void
}

define internal void @run_cells(ptr %grid, ptr %call, i64 %first, i64 %end) {
entry:
  %columns.at = getelementptr %Grid, ptr %grid, i32 0, i32 3
  %columns = load i64, ptr %columns.at
  br label %cell
cell:
  %index = phi i64 [%first, %entry], [%next, %cell]
  %row = udiv i64 %index, %columns
  %column = urem i64 %index, %columns
  %stopped = call i1 @run_cell(ptr %grid, ptr %call, i64 %row, i64 %column)
  %next = add i64 %index, 1
  %last = icmp eq i64 %next, %end
  %over = or i1 %stopped, %last
  br i1 %over, label %done, label %cell
done:
  ret void
}

; One thread's share of a grid ordered on both axes. A cell that was drawn is always marked as
; finished, even when the call has stopped, so that whoever waits for it is released.
define internal void @run_tickets(ptr %grid, ptr %call, i64 %unused.first, i64 %unused.end) {
entry:
  %rows.at = getelementptr %Grid, ptr %grid, i32 0, i32 2
  %rows = load i64, ptr %rows.at
  %columns.at = getelementptr %Grid, ptr %grid, i32 0, i32 3
  %columns = load i64, ptr %columns.at
  %finished.at = getelementptr %Grid, ptr %grid, i32 0, i32 4
  %finished = load ptr, ptr %finished.at
  %ticket.at = getelementptr %Grid, ptr %grid, i32 0, i32 6
  br label %look
look:
  %ticket = load atomic i64, ptr %ticket.at monotonic, align 8
  %row = and i64 %ticket, u0xffffffff
  %column = lshr i64 %ticket, 32
  %exhausted = icmp uge i64 %row, %rows
  br i1 %exhausted, label %done, label %draw
draw:
  %next = call i64 @next_ticket(i64 %row, i64 %column, i64 %rows, i64 %columns)
  %swap = cmpxchg ptr %ticket.at, i64 %ticket, i64 %next monotonic monotonic
  %drawn = extractvalue {i64, i1} %swap, 1
  br i1 %drawn, label %left, label %look
left:
  %own_row = getelementptr i32, ptr %finished, i64 %row
  %before = trunc i64 %column to i32
  call void @await(ptr %call, ptr %own_row, i32 %before)
  %top = icmp eq i64 %row, 0
  br i1 %top, label %run, label %above
above:
  %row_above = getelementptr i32, ptr %own_row, i64 -1
  %through = add i32 %before, 1
  call void @await(ptr %call, ptr %row_above, i32 %through)
  br label %run
run:
  %stopped = call i1 @run_cell(ptr %grid, ptr %call, i64 %row, i64 %column)
  call void @advance(ptr %own_row, i32 1)
  br i1 %stopped, label %done, label %look
done:
  ret void
}

; Down the anti-diagonal, or else to the top of the next. After the last cell the row is %rows.
define internal i64 @next_ticket(i64 %row, i64 %column, i64 %rows, i64 %columns) alwaysinline {
  %below = add i64 %row, 1
  %has_row = icmp ult i64 %below, %rows
  %has_column = icmp ne i64 %column, 0
  %continues = and i1 %has_row, %has_column
  %left = sub i64 %column, 1
  %next_diagonal = add i64 %below, %column
  %last_column = sub i64 %columns, 1
  %top_column = call i64 @llvm.umin.i64(i64 %next_diagonal, i64 %last_column)
  %top_row = sub i64 %next_diagonal, %top_column
  %next_row = select i1 %continues, i64 %below, i64 %top_row
  %next_column = select i1 %continues, i64 %left, i64 %top_column
  %high = shl i64 %next_column, 32
  %ticket = or i64 %high, %next_row
  ret i64 %ticket
}
