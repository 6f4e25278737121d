# A solution is a can's radius and height in centimetres. Prints its volume and the area of its metal.
BEGIN { FS = ","; pi = atan2(0, -1) }
{ print pi * $1 ^ 2 * $2, 2 * pi * $1 * ($1 + $2) }
