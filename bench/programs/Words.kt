/** Counts the words of a text, and ranks them. */
data class Entry(val word: String, val count: Int)

sealed interface Rank {
    data class Common(val entry: Entry) : Rank
    data class Rare(val words: List<String>) : Rank
}

fun count(text: String): List<Entry> =
    text.lowercase()
        .split(' ', ',', '.')
        .filter { it.isNotEmpty() }
        .groupingBy { it }
        .eachCount()
        .map { (word, count) -> Entry(word, count) }
        .sortedWith(compareByDescending<Entry> { it.count }.thenBy { it.word })

fun rank(entries: List<Entry>): List<Rank> {
    val (common, rare) = entries.partition { it.count > 1 }
    return common.map(Rank::Common) + Rank.Rare(rare.map { it.word })
}

fun main() {
    for (rank in rank(count("One bee, two bees. One hive, and one more bee in the hive."))) {
        when (rank) {
            is Rank.Common -> println("${rank.entry.word}: ${rank.entry.count}")
            is Rank.Rare -> println("once: ${rank.words.joinToString()}")
        }
    }
}
