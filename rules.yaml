# Which Redis keys to delete when a row changes. These rules are for the shop
# that `make demo` loads; docs/rules.md describes every field.

timezone: UTC # the zone in which TIMESTAMP columns are spelled in keys

rules:
  - name: product
    table: shop.products
    keys:
      # Each key is deleted for the old row and for the new one.
      - "product:{id}"
      - "product:sku:{sku|lower}"
      # Both categories' lists go when a product moves from one to the other.
      - "category:{category_id}:products"
    # Counting a view leaves the cache alone.
    ignore: [view_count]
    # A SKU can be any text, so after a TRUNCATE every key that starts with
    # product:sku: is deleted. This says that no such key is anything but cache.
    sweep: true
    # `invalidator verify` compares these columns with the JSON in product:{id}.
    verify: {name: $.name, price: $.price}

  - name: category
    table: shop.categories
    # A cached product shows its category's name, so find the category's products.
    lookup: SELECT id AS product_id FROM shop.products WHERE category_id = :id
    keys:
      - "category:{id}"
      - "categories"
      - "product:{product_id}"
