name: Double
