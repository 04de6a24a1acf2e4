-- The tables that rules.yaml watches.
CREATE DATABASE shop;

CREATE TABLE shop.categories (
  id INT UNSIGNED PRIMARY KEY,
  name VARCHAR(100) NOT NULL
);

CREATE TABLE shop.products (
  id INT UNSIGNED PRIMARY KEY AUTO_INCREMENT,
  sku VARCHAR(32) NOT NULL UNIQUE,
  category_id INT UNSIGNED NOT NULL,
  name VARCHAR(100) NOT NULL,
  price DECIMAL(8, 2) NOT NULL,
  view_count INT UNSIGNED NOT NULL DEFAULT 0,
  KEY (category_id)
);

INSERT INTO shop.categories VALUES (1, 'Tea'), (2, 'Cups'), (3, 'Kettles');

INSERT INTO shop.products (id, sku, category_id, name, price) VALUES
  (1, 'TEA-1', 1, 'Sencha', 4.50),
  (2, 'CUP-1', 2, 'Stoneware mug', 12.00),
  (3, 'KET-1', 3, 'Gooseneck kettle', 39.00),
  (4, 'TEA-2', 1, 'Assam', 3.80);
