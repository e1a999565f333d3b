import java.util.PriorityQueue

data class Item(val name: String, val count: Int, val price: Double? = null)

enum class Shelf { COLD, DRY }

sealed interface Change {
    data class Add(val item: Item) : Change
    object Clear : Change
}

class Stock<T : Comparable<T>>(private val key: (Item) -> T) {
    private val items = mutableMapOf<T, Item>()
    val total: Double get() = items.values.sumOf { (it.price ?: 0.0) * it.count }

    fun apply(change: Change) {
        when (change) {
            is Change.Add -> items[key(change.item)] = change.item
            Change.Clear -> items.clear()
        }
    }

    companion object {
        const val LIMIT = 1_000_000_007L
    }
}

fun String.numbers(): List<Int> = trim().split(" ").filter { it.isNotEmpty() }.map(String::toInt)

fun distances(edges: Array<MutableList<Pair<Int, Long>>>): LongArray {
    val best = LongArray(edges.size) { Long.MAX_VALUE }
    val queue = PriorityQueue<Pair<Int, Long>>(compareBy { it.second })
    queue.add(0 to 0L)
    while (queue.isNotEmpty()) {
        val (node, length) = queue.poll()
        if (length >= best[node]) continue
        best[node] = length
        for ((next, step) in edges[node]) queue += next to (length + step) % Stock.LIMIT
    }
    return best
}

fun main() {
    val numbers = (readLine() ?: "3 1 2").numbers()
    val stock = Stock { it.name }
    repeat(numbers.size) { stock.apply(Change.Add(Item("item $it", numbers[it], 1.5))) }
    for (i in numbers.size - 1 downTo 0) print("${numbers[i]} ")
    val groups = numbers.sorted().groupBy { if (it % 2 == 0) Shelf.COLD else Shelf.DRY }
    val text = buildString { groups.forEach { (shelf, all) -> append(shelf).append(all.joinToString(",")) } }
    try {
        println("%.2f %s %s".format(stock.total, text, distances(Array(2) { mutableListOf() }).first()))
    } catch (wrong: IllegalStateException) {
        println(wrong.message?.uppercase())
    }
}
