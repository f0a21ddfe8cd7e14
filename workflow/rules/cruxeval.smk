"""cruxeval"""
