# Scores each pair of the second file by the item's mean rating in the first, damped toward 0.
BEGIN { print "user,item,score" }
FNR == 1 { next }
NR == FNR { sum[$2] += $3; count[$2]++; next }
{ print $1 "," $2 "," sum[$2] / (count[$2] + 5) }
