# A solution is a line of bits that selects the items in a knapsack. Prints the total value of each solution.
BEGIN { FS = "," }
{
    weight = worth = 0
    for (i = 1; i <= NF; i++) {
        weight += $i * (5 + i * 37 % 41)
        worth += $i * (5 + i * 53 % 47)
    }
    excess = weight - 500
    print worth - (excess > 0 ? 3 * excess : 0)
}
