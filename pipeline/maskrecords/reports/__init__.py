"""Eyes and an exit: findings, the report page, contact sheets, and exports to other formats."""
