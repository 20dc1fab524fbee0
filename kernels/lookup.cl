// Searches of a row or column. Each gives a place from zero, XL_NOT_FOUND, or XL_UNCLEAR.

#include "range.cl"

#define XL_NOT_FOUND (-1)
#define XL_UNCLEAR (-2)
// A longer run of equal or skipped cells is left to the CPU, which has an index for it.
#define XL_LONGEST_WALK 1024

bool xl_is_plain_key(val key) { return xl_is_number(key) || (xl_is_text(key) && !(key & XL_IS_ODD_KEY)); }

// The bits that values share if they match exactly: the twin of `key_of`.
val xl_key(val v) { return xl_is_text(v) ? v & ~0xFFFFUL : v; }

val xl_along(xl_range keys, bool down, int place) { return down ? xl_at(keys, place, 0) : xl_at(keys, 0, place); }

int xl_scan_for(val key, xl_range keys, bool down) {
    if (!xl_is_plain_key(key)) return XL_UNCLEAR;
    int count = down ? xl_used_rows(keys) : keys.cols;
    for (int place = 0; place < count; place++) {
        val cell = xl_along(keys, down, place);
        if (!xl_is_settled(cell)) return XL_UNCLEAR;
        if (xl_key(cell) == xl_key(key)) return place;
    }
    return XL_NOT_FOUND;
}

// `index` has a row for each distinct key, in the order of their bits: the key, and its first place.
int xl_look_in_index(val key, xl_range index) {
    if (!xl_is_plain_key(key)) return XL_UNCLEAR;
    int low = 0, end = index.rows;
    while (low < end) {
        int middle = (low + end) / 2;
        if (xl_at(index, middle, 0) < xl_key(key)) low = middle + 1;
        else end = middle;
    }
    return low < index.rows && xl_at(index, low, 0) == xl_key(key) ? (int)xl_at(index, low, 1) : XL_NOT_FOUND;
}

// Excel's approximate match of a number, step for step as `LookupVector::ascending` has it. The number lies from
// `least` to `most`, which are the same in fp64.
int xl_bisect(val least, val most, xl_range keys, bool down) {
    if (!xl_is_number(least) || !xl_is_number(most)) return XL_UNCLEAR;
    int low = 0, end = down ? keys.rows : keys.cols, used = down ? xl_used_rows(keys) : keys.cols, best = XL_NOT_FOUND;
    while (low < end) {
        int middle = (low + end - 1) / 2, stop = min(end, used), probe = middle;
        val cell = XL_BLANK;
        for (; probe < stop && !xl_is_number(cell = xl_along(keys, down, probe)); probe++) {
            if (!xl_is_settled(cell) || probe - middle > XL_LONGEST_WALK) return XL_UNCLEAR;
        }
        if (probe >= stop || xl_f64_less(xl_f64_of_bits(most), xl_f64_of_bits(cell))) {
            end = middle;
        } else if (xl_f64_less(xl_f64_of_bits(cell), xl_f64_of_bits(least))) {
            low = probe + 1;
            best = probe;
        } else if (least != most) {
            return XL_UNCLEAR;
        } else {
            for (; probe + 1 < stop && (cell = xl_along(keys, down, probe + 1)) == least; probe++) {
                if (probe - middle > XL_LONGEST_WALK) return XL_UNCLEAR;
            }
            return xl_is_settled(cell) ? probe : XL_UNCLEAR;
        }
    }
    return best;
}

// A number that counts from one up to `count`, as an index from zero; -1 for anything else.
int xl_index(val number, int count) {
    xl_f64 x = xl_f64_of_bits(number);
    bool is_within = xl_is_number(number) && !xl_f64_less(x, xl_f64_of_whole(1)) && xl_f64_less(x, xl_f64_of_whole(count + 1));
    return is_within ? xl_f64_to_int(x) - 1 : -1;
}

val xl_place(int place) { return place >= 0 ? xl_whole(place + 1) : place == XL_NOT_FOUND ? XL_NA : XL_PENDING; }

// The cell at a row and column that count from one.
val xl_pick(xl_range table, val row_number, val col_number) {
    int row = xl_index(row_number, table.rows), col = xl_index(col_number, table.cols);
    return row >= 0 && col >= 0 ? xl_at(table, row, col) : XL_PENDING;
}

// The cell at the place found, in the row or column numbered `line`.
val xl_found(int place, xl_range results, bool down, val line, val otherwise) {
    if (place < 0) return place == XL_NOT_FOUND && xl_is_number(line) ? otherwise : XL_PENDING;
    return down ? xl_pick(results, xl_place(place), line) : xl_pick(results, line, xl_place(place));
}
