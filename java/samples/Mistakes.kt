// A sample that does not compile.
fun main() {
    val count: Int = "three"
    println(count.size + missing(listOf(1).map { it.length }))
}
