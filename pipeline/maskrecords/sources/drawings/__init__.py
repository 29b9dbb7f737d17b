"""What the formats share whose labels are shapes that someone drew in a tool."""
